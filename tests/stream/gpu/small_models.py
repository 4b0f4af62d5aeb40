"""Models that are small enough for Triton's interpreter."""

import pyarrow as pa
import torch
from msgspec.structs import replace

from hearthcast.batch.folders import identity_of, parquet_bytes, write_folder
from hearthcast.batch.states.torch_net import TorchNet
from hearthcast.schemas.manifest import Member
from hearthcast.stream.folders import REFERENCE, read_table
from hearthcast.stream.model.device import CPU
from hearthcast.stream.model.folder import load_model

TREES = {"main": 3, "early": 2, "second": 2}


def with_nets(model, *nets):
    """In place of its own, and before the forests: each is a list of features and the widths of its layers."""
    torch.manual_seed(0)
    members = []
    for number, (features, widths) in enumerate(nets):
        members.append(Member("net", f"net-{number}", 0.4 / len(nets), features, scale=0.7, shift=0.2, max_turn=9))
        model.files[members[-1].file] = TorchNet(widths).to_bytes()
    members += [member for member in model.manifest.members if member.kind == "forest"]
    model.manifest = replace(model.manifest, members=members)
    return model


def saved(model, folder):
    """Its version is the folder's name."""
    on_cpu = model.on(CPU)
    matrix = on_cpu.reference[:, :40]
    outputs = dict(zip([member.file for member in model.manifest.members], on_cpu.raw_scores(matrix), strict=True))
    reference = {"state": read_table(model.files[REFERENCE])["state"][:40], **outputs, "blend": on_cpu.predict(matrix)}
    files = model.files | {REFERENCE: parquet_bytes(pa.table(reference))}
    write_folder(folder, replace(model.manifest, **identity_of(files) | {"version": folder.name}), files, load_model)
    return folder
