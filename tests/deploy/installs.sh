#!/usr/bin/env bash
# Installs the last commit from a wheel and from a git URL, outside the checkout, and uses it. Takes the Python to
# do that with. It needs uv, whose environments share one download of torch.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
UV_CACHE_DIR=$(uv cache dir)
export UV_CACHE_DIR XDG_CACHE_HOME=$work/cache

git clone --quiet "$checkout" source
uv build --quiet --python "$1" --out-dir dist source
mv source/batch/demo/games.jsonl.zst .
rm -rf source

uv venv --quiet --python "$1" env
for package in dist/*.whl "git+file://$checkout"; do
    echo "== $(env/bin/python --version), from $package"
    uv pip install --quiet --python env --reinstall-package hearthcast "$package"
    env/bin/hearthcast demo --exit | tee demo.txt
    grep -q "Scored 22,652 states" demo.txt
    env/bin/hearthcast score games.jsonl.zst > scores.csv
    test "$(wc -l < scores.csv)" -eq 22653
done
echo "Every install works"
