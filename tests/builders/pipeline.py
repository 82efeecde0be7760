"""The ranks of a pipeline that runs all its micro-batches forward and then backward. Times are in microseconds."""

from tests.builders.kineto import annotation, kernel, launch, span, step, trace

TRANSFER_US = 20
_SEND_RECV = "ncclDevKernel_SendRecv"


class _Stage:
    def __init__(self, rank, stated):
        self.rank, self._stated, self.events, self.free, self.launching = rank, stated, [], 100, 0

    def run(self, name, start, end, op="aten::mm", **args):
        correlation, self.launching, self.free = len(self.events) + 1, self.launching + 0.1, end
        self.events += [
            span(op, self.launching, 0.08),
            launch(self.launching + 0.01, correlation) | {"dur": 0.01},
            kernel(name, start, end - start, correlation, **args),
        ]

    def exchange(self, direction, peer, end):
        stated = {"In_msg_nelems": 2**20, "dtype": "Half", "Process_Group_Name": "pp"}
        if self._stated != "nothing":
            stated["Collective_name"] = direction
        if self._stated == "peers":
            stated["Dst_Rank" if direction == "send" else "Src_Rank"] = peer.rank
        self.run(_SEND_RECV, self.free, end, "exchange", **stated)


def pipeline(forward_us, micro_batches=4, steps=3, stated="directions", skew_us=0):
    """A file for each stage. `stated` is `nothing`, `directions` or `peers`. Backward work takes twice as long."""
    stages = [_Stage(rank, stated) for rank in range(len(forward_us))]
    for number in range(steps):
        began = stages[0].free
        for stage in stages:
            stage.launching = began - 50
        for order, factor, op in ((stages, 1, "aten::mm"), (stages[::-1], 2, "MmBackward0")):
            for _ in range(micro_batches):
                for stage, following in zip(order, [*order[1:], None], strict=True):
                    stage.run("gemm", stage.free, stage.free + factor * forward_us[stage.rank], op)
                    if following:
                        end = max(stage.free, following.free) + TRANSFER_US
                        stage.exchange("send", following, end)
                        following.exchange("recv", stage, end)
        end = max(stage.free for stage in stages) + 10
        for stage in stages:
            norm = {
                "Collective_name": "allreduce",
                "In_msg_nelems": 1,
                "dtype": "Float",
                "Group_size": len(stages),
            }
            stage.run("ncclDevKernel_AllReduce", stage.free, end, "reduce", **norm)
            stage.events += [
                step(number, began - 50, end - began),
                annotation("Optimizer.step#SGD.step", began, 1),
            ]
    return {
        f"rank{stage.rank}.json": trace(
            [event | {"ts": event["ts"] + skew_us * stage.rank} for event in stage.events],
            distributedInfo={"rank": stage.rank, "world_size": len(stages)},
        )
        for stage in stages
    }
