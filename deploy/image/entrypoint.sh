#!/bin/sh
# numba reads only a cache that it can also write, and adds to it on another kind of CPU. So it gets a copy.
set -e
cp -RT /var/cache/hearthcast "$XDG_CACHE_HOME"
exec hearthcast "$@"
