"""Hooks into torch and Triton."""

from __future__ import annotations

import functools
from typing import Any

from passlab.model.execution import Liberty, Took
from passlab.model.jobs import ExecJob
from passlab.model.launch import StandIn
from passlab.model.meeting import Invitation
from passlab.worker.capture import pretend_libraries
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.intercept import bench_once
from passlab.worker.execute import driver
from passlab.worker.execute.link import Link
from passlab.worker.inductor.observer import Observer


class _NothingMadeUp(Checks):
    """Results are real, so no check is passed over."""

    def __init__(self, guest: Guest) -> None:
        super().__init__(lambda origin: False)
        self._guest = guest

    def note_pretended(self, kind: StandIn) -> None:
        self._guest.take(Liberty.TIME if kind is StandIn.TIME else Liberty.MEMORY_IN_USE)


class Guest:
    def __init__(self, invitation: Invitation) -> None:
        assert isinstance(invitation.job, ExecJob)
        self.job, self.link = invitation.job, Link(invitation.folder)
        self._taken: set[Took] = set()

    def take(self, liberty: Liberty, detail: str = "") -> None:
        if (took := Took(liberty, detail)) not in self._taken:
            self._taken.add(took)
            self.link.tell(took)

    def hook_into_torch(self) -> None:
        from passlab.worker.capture import pretend
        from passlab.worker.execute import addresses, computing, graphs

        def ran_eagerly(error: BaseException) -> None:
            self.take(Liberty.EAGER_GRAPH, f"{type(error).__name__}: {error}".partition("\n")[0])

        observer = Observer(self.job.inductor_folder, lambda: None, ran_eagerly)
        pretend.install(self.job.device, _NothingMadeUp(self), computing.OnCpu, observer, addresses.WithGpuAddresses)
        graphs.install()

    def hook_into_triton(self) -> None:
        import triton.testing
        from triton.runtime import autotuner

        def do_bench(*args: Any, **kwargs: Any) -> Any:
            self.take(Liberty.TIME)
            return bench_once(*args, **kwargs)

        driver.install(self.job.device, self.link, do_bench)
        triton.testing.do_bench = triton.testing.do_bench_cudagraph = do_bench
        autotuner.do_bench = autotuner.do_bench_cudagraph = bench_once
        pretend_libraries.install()
        self._take_the_first_config(autotuner.Autotuner)

    def _take_the_first_config(self, tuner_type: Any) -> None:
        """Nothing is timed, so the others need not be compiled. One that Triton refuses has an infinite time."""
        run, bench = tuner_type.run, tuner_type._bench

        @functools.wraps(run)
        def run_afresh(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            tuner.passlab_has_chosen = False
            return run(tuner, *args, **kwargs)

        def bench_unless_chosen(tuner: Any, /, *args: Any, config: Any, **meta: Any) -> list[float]:
            if getattr(tuner, "passlab_has_chosen", False):
                self.take(Liberty.FIRST_CONFIG)
                return [2.0] * 3
            tuner.do_bench = bench_once
            tuner.passlab_has_chosen = bench(tuner, *args, config=config, **meta) in (1.0, [1.0] * 3)
            return [1.0 if tuner.passlab_has_chosen else float("inf")] * 3

        tuner_type.run, tuner_type._bench = run_afresh, bench_unless_chosen
        tuner_type.check_disk_cache = lambda tuner, key, configs, benchmark: benchmark()
