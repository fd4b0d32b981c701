"""What a run keeps of its speed on a server that others use too."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import in_turn, options, ours


def beside_others():
    """Alone, beside a busy core, and beside a second such run. A ratio of 2 is half the speed."""
    mnist = f"data.path={options.mnist}", "train.steps=300"
    for name, *settings in (("digits-pbt", "train.steps=1500"), ("mnist-pbt", *mnist)):
        run = ours(name, *settings)

        def beside_a_busy_core(run=run):
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    return run()
                finally:
                    busy.kill()

        def beside_a_run(run=run):
            with ThreadPoolExecutor() as threads:
                other = threads.submit(run)
                return max(run(), other.result(), key=lambda result: result["seconds"])

        in_turn({f"{name}, alone": run, "beside a busy core": beside_a_busy_core, "beside a run": beside_a_run})


BENCHES = [beside_others]
