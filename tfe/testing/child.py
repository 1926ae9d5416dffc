"""The process in which `tfe check` runs a plugin. It writes a line of JSON for each event."""

import gc
import json
import os
import sys
from collections import defaultdict
from dataclasses import asdict
from typing import Any, TextIO

from tfe.bridge import leaks
from tfe.plugins import loading
from tfe.runtime import errors
from tfe.runtime.context import Context
from tfe.testing import suite
from tfe.testing.report import RIGHT, WRONG, Finding, Result


class Run:
    def __init__(self, channel: TextIO) -> None:
        self.channel = channel
        self.context = Context()
        self.culprits: dict[int, str] = {}  # For each ref that is held, the step that made it.

    def send(self, **event: Any) -> None:
        print(json.dumps(event), file=self.channel, flush=True)

    def finish(self, result: Result) -> None:
        self.culprits = {ref: self.culprits.get(ref, result.name) for ref in leaks.held()}
        self.send(result=asdict(result), output=os.fstat(sys.stderr.fileno()).st_size)

    def register(self, path: str, options: str) -> list[str]:
        self.send(device="", step="registration", op=None, what="loading the plugin")
        findings = []
        try:
            loading.load(self.context, path, options)
            if not self.context.custom:
                findings.append(Finding("contract", "TFE_InitPlugin registered no device"))
        except errors.OpError as error:
            if error.message.endswith("[bad-plugin]") and not error._relayed:
                self.send(refused=error.message)
                raise SystemExit from None
            findings.append(Finding("contract", f"TFE_InitPlugin failed: {error}"))
        self.send(devices=list(self.context.custom))
        self.finish(Result("", "registration", False, WRONG if findings else RIGHT, findings))
        return list(self.context.custom)

    def check(self, device: str, steps: list[str], verdicts: dict[str, str]) -> None:
        def announce(op: str | None, what: str) -> None:
            self.send(device=device, step=step, op=op, what=what)

        checks = suite.Suite(self.context, device, verdicts, announce)
        for step in steps:
            if step not in verdicts:
                self.finish(checks.run(step))

    def tear_down(self) -> None:
        self.send(device="", step="teardown", op=None, what="deleting the context")
        gc.collect()
        self.context.close()
        findings = self._leaks()
        self.finish(Result("", "teardown", False, WRONG if findings else RIGHT, findings))

    def _leaks(self) -> list[Finding]:
        """One finding for each place in the plugin that leaks."""
        by_place: dict[object, list[tuple[leaks.Leak, str]]] = defaultdict(list)
        for ref in leaks.held():
            leak = leaks.leak(ref)
            by_place[leak.place()].append((leak, self.culprits.get(ref, "teardown")))
        findings = []
        for group in by_place.values():
            steps = list(dict.fromkeys(step for _, step in group))
            ops = [*filter(suite.is_op, steps)]
            during = ", ".join(steps[:4]) + ", ..." * (len(steps) > 4)
            message = (
                f"{len(group)} still held after teardown, from {during}, such as "
                f"{group[0][0].describe()}"
            )
            findings.append(Finding("leak", message, ops[0] if len(ops) == 1 else None))
        return findings


def main() -> None:
    job = json.load(sys.stdin)
    os.set_inheritable(job["channel"], False)
    run = Run(os.fdopen(job["channel"], "w"))
    for device in run.register(job["path"], job["options"]):
        run.check(device, job["steps"], job["verdicts"].get(device, {}))
    run.tear_down()


if __name__ == "__main__":
    main()
