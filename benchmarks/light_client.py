"""The light client's size and import time, in a new environment: `python -m benchmarks.light_client [PYTHON]`."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CLIENT = Path(__file__).parents[1] / "client"
IMPORTS = ("from nextpoint_client import Client", "import httpx")
TIMED = "import time; start = time.process_time(); {}; print(time.process_time() - start)"


def main(python: str = sys.executable) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        inside = f"{folder}/bin/python"
        subprocess.run([sys.executable, "-I", "-m", "pip", "--python", inside, "install", "-q", CLIENT], check=True)
        size = sum(path.stat().st_size for path in Path(folder).glob("lib/**/*") if path.is_file())
        print(f"{size / 1e6:.1f} MB with its dependencies and their bytecode")
        rounds = [
            [subprocess.check_output([inside, "-I", "-c", TIMED.format(each)]) for each in IMPORTS] for _ in range(9)
        ]
        for statement, seconds in zip(IMPORTS, zip(*rounds, strict=True), strict=True):
            print(f"{statistics.median(map(float, seconds)):.3f} s of CPU: {statement}")


if __name__ == "__main__":
    main(*sys.argv[1:])
