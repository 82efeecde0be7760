"""The messages that describe a TPU job without timing it: its topology and its embedding tables."""

from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness, digest, settings
from profdb.readers.shared.proto import messages
from profdb.readers.shared.reader import Reader


def _read_topology(source: Source) -> Iterator[Profile]:
    topology = messages.parse(source, "tpu.TopologyProto")
    axes, flat = len(topology.mesh_shape), list(topology.device_coordinates)
    cores = topology.num_tasks * topology.num_tpu_devices_per_task
    if not flat or len(flat) != cores * axes:
        raise ReadError(
            f"is damaged as a TPU topology: {len(flat)} coordinates do not fit {cores} cores on {axes} axes."
        )
    profile = Profile(Richness.SUMMARY)
    points = (",".join(map(str, flat[at : at + axes])) for at in range(0, len(flat), axes))
    profile.add(
        "devices",
        ({"device": f"TPU:{core}", "core": core, "coordinates": at} for core, at in enumerate(points)),
    )
    profile.describe(
        settings({"mesh_shape": "x".join(map(str, topology.mesh_shape))} | messages.stated(topology))
    )
    yield profile


def _read_embeddings(source: Source) -> Iterator[Profile]:
    config = messages.parse(source, "tpu.TPUEmbeddingConfiguration")
    if not config.table_config:
        raise ReadError("is empty as a TPU embedding configuration: it has no tables.", "empty")
    rows = []
    for table in config.table_config:
        optimizer = table.WhichOneof("optimizer")
        # These are 32-bit floats, so 0.1 would otherwise read as 0.10000000149.
        rates = (
            {k: float(f"{v:.7g}") for k, v in messages.stated(getattr(table, optimizer)).items()}
            if optimizer
            else {}
        )
        rows.append(messages.stated(table) | {"optimizer": optimizer} | rates)
    profile = Profile(Richness.SUMMARY, "tensorflow", identity=digest(rows))
    profile.add("embedding_tables", rows)
    values = messages.stated(config) | {"model_mode": {1: "training", 2: "inference"}.get(config.model_mode)}
    profile.describe(settings({f"embedding_{name}": value for name, value in values.items()}))
    yield profile


TOPOLOGY_READER = Reader(
    "tpu-topology",
    "A TPU pod's TopologyProto.",
    _read_topology,
    lambda source: (
        all(messages.mentions(source, name) for name in ("mesh_shape", "device_coordinates"))
        and messages.opens_with(source, "mesh_shape num_tasks num_tpu_devices_per_task device_coordinates")
    ),
    file_names=r"topology\.(pb|binpb|bin)$",
)
EMBEDDING_READER = Reader(
    "tpu-embedding",
    "A TPUEmbeddingConfiguration.",
    _read_embeddings,
    lambda source: (
        messages.opens_with(source, "model_mode num_hosts num_tensornodes batch_size table_config")
        and all(messages.mentions(source, name) for name in ("table_config", "num_rows"))
    ),
    file_names=r"embedding_?config\w*\.(pb|binpb|bin)$",
)
