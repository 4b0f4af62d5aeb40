"""Blends of any size, made from a stored model of the paper's recipe with no training and no LightGBM.

A forest is that model's trees, repeated up to the wanted number, and its raw score is scaled back down. A net is
its own. So the trees, thresholds and nets are real ones, and only the scores mean nothing.
"""

import re
from itertools import cycle, islice

import pyarrow as pa
from msgspec.structs import replace

from hearthcast.schemas.events import STATE
from hearthcast.schemas.manifest import Manifest
from hearthcast.stream.decoding.validation import conform
from hearthcast.stream.folders import CARDS, REFERENCE, read_folder, read_table
from hearthcast.stream.model.blend import Blend
from tests.support import PAPER_MODEL

PAPER_SIZE = {"main": 3599, "second": 3547}
ONE_OF_THE_ENSEMBLE = {"main": 3000, "early": 1037, "second": 3000}
"""27 of these are 190,000 trees."""


class Resized:
    def __init__(self, trees, copies=1, categories=True, folder=PAPER_MODEL):
        manifest, self.files = read_folder(folder, "states", Manifest)
        members = []
        for member in manifest.members:
            role, data = member.file.partition("-")[0], self.files[member.file]
            if member.kind == "forest" and role not in trees:
                continue
            if "early" not in trees:
                member = replace(member, min_turn=None)
            for copy in range(copies):
                members.append(replace(member, file=f"{copy}-{member.file}", weight=member.weight / copies))
                self.files[members[-1].file] = data
                if member.kind == "forest":
                    text, repeats = _forest(data.decode(), trees[role], copy, categories)
                    members[-1] = replace(members[-1], scale=member.scale / max(repeats, 1))
                    self.files[members[-1].file] = text.encode()
        self.manifest = replace(manifest, members=members)

    def on(self, device):
        states, _ = conform(STATE, read_table(self.files[REFERENCE])["state"].combine_chunks())
        return Blend(self.manifest, read_table(self.files[CARDS]), self.files, pa.table(states), device)


def _forest(text, count, first, categories):
    head, *trees = re.split(r"Tree=\d+\n", text.partition("end of trees")[0])
    if not categories:
        trees = list(map(_with_plain_splits, trees))
    chosen = islice(cycle(trees), first, first + count)
    body = "".join(f"Tree={number}\n{tree}" for number, tree in enumerate(chosen))
    return re.sub(r"tree_sizes=.*\n", "", head) + body + "end of trees\n", count / len(trees)


def _with_plain_splits(tree):
    """Heroes become plain numbers and NaN becomes zero, which is all that a plain traversal knows."""
    tree = re.sub(r"cat_(boundaries|threshold)=.*\n", "", re.sub(r"num_cat=\d+", "num_cat=0", tree))
    return re.sub(r"(?<=decision_type=).*", lambda kinds: re.sub(r"\d+", "2", kinds[0]), tree)
