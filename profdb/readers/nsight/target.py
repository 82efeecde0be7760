"""What an export says about the machine, its GPUs and the capture."""

import re

from profdb.io.source import Source
from profdb.io.sqlite import Database, integer, text
from profdb.model.devices import Hardware
from profdb.readers.shared.gpu.recording import Process

_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1
# The same facts, as exports name them since the middle of 2021 and before.
_GPU_TABLES = {
    "TARGET_INFO_GPU": "id? name? computeMajor? computeMinor? smCount? clockRate? totalMemory? memoryBandwidth?",
    "TARGET_INFO_CUDA_GPU": "deviceId? name? computeCapabilityMajor? computeCapabilityMinor? "
    "numMultiprocessors? coreClockRate? globalMemorySize? globalMemoryBandwidth?",
}
_SETTINGS = {
    "Hostname": "host_name",
    "CudaDriverVersion": "cuda_driver_version",
    "NvDriverVersion": "nvidia_driver_version",
    "EXPORT_PRODUCT_VERSION": "nsys_version",
}
_RANK = re.compile(r'(?:RANK|OMPI_COMM_WORLD_RANK|SLURM_PROCID)="?(\d{1,9})"?')
_LOSS = re.compile(
    r"not all (cuda|gpu)|(cupti|cuda).*(dropped|overflow|lost)|incomplete cupti", re.IGNORECASE
)


def process_of(global_id: int) -> Process:
    """A global id packs a machine, a process and a thread."""
    return Process(global_id >> 2 * _ID_BITS, global_id >> _ID_BITS & _ID_MASK)


def thread_of(global_id: int) -> int:
    return global_id & _ID_MASK


def gpu_numbers(database: Database) -> dict[tuple[int, int], int]:
    """By process id and CUDA's number, which CUDA_VISIBLE_DEVICES changes: the GPU's number in the machine."""
    rows = database.rows("TARGET_INFO_CUDA_DEVICE", "pid? cudaId? gpuId?")
    return {(pid, own): gpu for pid, own, gpu in rows if isinstance(gpu, int)}


def hardware(database: Database) -> dict[str, Hardware]:
    described = {}
    for table, columns in _GPU_TABLES.items():
        for number, name, *numbers in database.rows(table, columns):
            major, minor, cores, clock_hz, memory_bytes, bandwidth = (integer(n) or None for n in numbers)
            capability = (major, minor or 0) if major else None
            described[f"GPU:{number}"] = Hardware(
                text(name),
                "NVIDIA",
                capability,
                cores,
                clock_hz,
                memory_bytes,
                None,
                bandwidth and float(bandwidth),
            )
    return described


def stated_settings(database: Database) -> dict[str, object]:
    tables = ("TARGET_INFO_SYSTEM_ENV", "META_DATA_EXPORT", "EXPORT_META_DATA")
    stated = (row for table in tables for row in database.rows(table, "name? value?"))
    return {_SETTINGS[name]: text(value) for name, value in stated if name in _SETTINGS}


def start_ns(database: Database) -> int:
    return next(
        (integer(at) or 0 for (at,) in database.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs?")), 0
    )


def launchers_rank(database: Database) -> int | None:
    """From the environment in which nsys was started."""
    stated = (_RANK.fullmatch(text(value) or "") for (value,) in database.rows("META_DATA_CAPTURE", "value?"))
    return max((int(found[1]) for found in stated if found), default=None)


def report_losses(database: Database, working: set[Process], source: Source) -> None:
    """Nsight also warns about every helper process in which it found nothing."""
    for message, global_id in database.rows("DIAGNOSTIC_EVENT", "text? globalPid?"):
        said = (text(message) or "")[:300]
        if _LOSS.search(said) and process_of(integer(global_id) or 0) in working:
            source.report("warning", "tracer_warning", f"may lack events. The profiler reported: {said}")
            return
