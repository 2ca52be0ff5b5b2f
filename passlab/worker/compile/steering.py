"""Runs a release's stages with patches applied and optional passes left out."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from passlab.ir.parser import parse
from passlab.ir.printer import to_text
from passlab.model.compiled import Diagnosis
from passlab.model.errors import InternalError, PasslabError
from passlab.model.jobs import Policy
from passlab.model.launch import users_line
from passlab.patches import patches_for
from passlab.patches.patch import LOWERING, Patch
from passlab.worker import release
from passlab.worker.compile import stepping

Announce = Callable[[stepping.Pass | None, Any], None]


class Steering:
    """A patch yields a new module, which takes the old one's place in `self.module`.

    With `report`, the defects that patches know of are reported even where the policy leaves them in. With
    `quiet`, the error of a pass whose output is then mended is not printed. That redirects descriptor 2, so it is not
    for the user's own process.
    """

    def __init__(
        self,
        policy: Policy,
        announce: Announce = lambda each, module: None,
        report: Callable[[Diagnosis], None] | None = None,
        ir_name: str | None = stepping.IR_NAME,  # None in the user's own process; see `stepping.parse`.
        quiet: bool = False,
        after: Callable[[stepping.Pass, Any], None] = lambda each, module: None,
    ) -> None:
        self.policy, self.announce, self.report, self.after = policy, announce, report, after
        self.patches = [
            each for each in patches_for(release.version()) if policy.patch or (report and not each.is_precaution)
        ]
        self.quiet = quiet
        self.ir_name = ir_name
        self.module: Any = None

    def run_stage(self, stage: str, make: Any, module: Any, metadata: dict[str, Any]) -> Any:
        self.module = module
        if stage == "llir":
            self.prepare_lowering()
        given = self.module
        with stepping.passes_run_by(self.run_passes):
            made = make(given, metadata)
        if made is not given:
            return made
        if self.module is not given and stage in ("ttgir", "glir") and "tensordesc_meta" in metadata:
            metadata["tensordesc_meta"] = self.module.get_tensordesc_metadata()  # The stage has asked the old module.
        return self.module

    def run_flags(self, flags: Sequence[str], module: Any) -> Any:
        self.module = module
        for each in stepping.from_flags(flags):
            if each.name == "allocate-shared-memory":
                self.prepare_lowering()
            self.run_pass(each)
        return self.module

    def run_passes(self, passes: Sequence[stepping.Pass], module: Any) -> None:
        for each in passes:
            if each.name not in self.policy.skip:
                self.run_pass(each)
        self.announce(None, None)

    def prepare_lowering(self) -> None:
        if due := self.due(LOWERING):
            self.mend(due, stepping.generic_form(self.module.str(), self.ir_name))

    def run_pass(self, each: stepping.Pass) -> None:
        due = self.due(each.name)
        if precautions := [patch for patch in due if patch.is_precaution]:
            self.mend(precautions, stepping.generic_form(self.module.str(), self.ir_name))
            due = [patch for patch in due if not patch.is_precaution]
        self.announce(each, self.module)
        with _stderr_held() if due and self.policy.patch and self.quiet else contextlib.nullcontext() as held:
            try:
                each.run(self.module)
            except RuntimeError:
                # A module that fails verification prints in generic form.
                if not (due and '"builtin.module"' in (text := self.module.str()) and self.mend(due, text)):
                    raise
                if held:
                    held.truncate(0)
        self.after(each, self.module)

    def due(self, when: str) -> list[Patch]:
        candidates = [patch for patch in self.patches if patch.when == when]
        text = self.module.str() if candidates else ""
        return [patch for patch in candidates if re.search(patch.sign, text)]

    def mend(self, patches: list[Patch], generic: str) -> bool:
        try:
            tree = parse(generic)
            defects = [(patch, defect) for patch in patches for defect in patch.find(tree, release.version())]
        except PasslabError as error:
            if not self.policy.patch:
                return False  # Only an explanation is lost.
            raise InternalError(f"a patch cannot read this IR: {error}") from error
        for patch, defect in defects:
            if self.report:
                line = users_line(defect.op.locations)
                self.report(Diagnosis(patch.name, defect.reason, line, defect.silent, mended=self.policy.patch))
            if self.policy.patch:
                patch.mend(tree, defect.op)
        if not (defects and self.policy.patch):
            return False
        try:
            self.module = stepping.parse(to_text(tree), self.module.context, self.ir_name)
        except RuntimeError as error:
            raise InternalError(f"the patch {defects[0][0].name} made invalid IR") from error
        return True


@contextlib.contextmanager
def _stderr_held() -> Iterator[Any]:
    """Holds back what a pass prints, which can then be dropped if its failure is mended."""
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield held
        finally:
            os.dup2(real, 2)
            os.close(real)
            held.seek(0)
            os.write(2, held.read())
