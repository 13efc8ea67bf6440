"""Noticing that a command only handed its work to a batch scheduler, whose job number is no result."""

import re

# Slurm, LSF, Grid Engine and HTCondor.
_RECEIPT = re.compile(r"(?:Submitted batch job |Job <|Your job(?:-array)? |\b\d+ job\(s\) submitted to cluster )(\d+)")
# What `sbatch --parsable`, `qsub -terse` and PBS print.
_TERSE_COMMAND = re.compile(r"\bsbatch\b.*--parsable|\bqsub\b", re.DOTALL)
_BARE_RECEIPT = re.compile(r"(\d+)(?:;\S+|\.[A-Za-z]\S*)?")


class Submission:
    def __init__(self, words: list[str]) -> None:
        self.job: str | None = None
        self._is_terse = bool(_TERSE_COMMAND.search(" ".join(words)))

    def is_receipt(self, line: str) -> bool:
        """Whether the line only gives the job's number."""
        line = line.strip()
        if line.startswith("{"):  # A result may quote its receipt.
            return False
        # A wrapper may put a time, a label or a colour before the receipt.
        found = _RECEIPT.search(line) or (self._is_terse and not self.job and _BARE_RECEIPT.fullmatch(line))
        if found:
            self.job = found[1]
        return bool(found) or line == self.job
