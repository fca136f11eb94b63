"""The bookkeeping that iterative solvers share: best point, best bound, history and stopping."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np
from tqdm import tqdm

from mmfair_solvers.oracles import Cut, Program, Record, Result, Status, Stop, Vector


class Tracker:
    """Holds a feasible point and a proven bound from the start, so a run can end at any step."""

    def __init__(self, program: Program, stop: Stop, max_iter: int) -> None:
        self.program, self.stop = program, stop
        self.max_iter = max_iter if stop.max_iter is None else stop.max_iter
        self.began = perf_counter()
        self.iteration = 0
        self.status: Status = "iteration_limit"
        self.history: list[Record] = []
        self.x, self.loss = program.start, np.inf
        self.lower_bound, self.prices = -np.inf, np.zeros(len(program.limits))
        self.offer(program.start)
        self.certify(Cut(np.zeros_like(program.start), 0.0, self.prices))
        self.record()

    @property
    def gap(self) -> float:
        return max(1 - self.lower_bound / self.loss, 0.0) if self.loss > 0 else 0.0

    @property
    def proven(self) -> bool:
        return self.stop.proven(self.loss, self.lower_bound)

    @property
    def out_of_time(self) -> bool:
        limit = self.stop.time_limit
        return limit is not None and perf_counter() - self.began >= limit

    def offer(self, x: Vector) -> None:
        """Make ``x`` feasible, and keep it if it is the best so far."""
        x = self.program.restore(x)
        if (loss := self.program.objective(x)) < self.loss:
            self.x, self.loss = x, loss

    def certify(self, cut: Cut) -> None:
        """Keep the bound that ``cut`` proves if it is the best so far."""
        bound, prices = self.program.bound(cut)
        if bound > self.lower_bound:
            self.lower_bound, self.prices = bound, prices

    def record(self) -> None:
        seconds = perf_counter() - self.began
        self.history.append(Record(self.iteration, seconds, self.loss, self.lower_bound))

    def steps(self, label: str) -> Iterator[int]:
        """Count from 1 until the gap is proven or a limit is reached."""
        shown = "{desc}: step {n:,}{postfix} [{elapsed}]"
        with tqdm(desc=label, bar_format=shown, leave=False, disable=not self.stop.progress) as bar:
            while self.iteration < self.max_iter and not self.proven:
                if self.out_of_time:
                    self.status = "time_limit"
                    return
                self.iteration += 1
                yield self.iteration
                if self.stop.progress:
                    aim = f"within {self.gap:.2%} of the best, aiming for {self.stop.tol:.2%}"
                    bar.set_postfix_str(aim, refresh=False)
                    bar.update()

    def result(self) -> Result:
        status = "optimal" if self.proven else self.status
        return Result(self.x, self.lower_bound, self.prices, status, self.history)
