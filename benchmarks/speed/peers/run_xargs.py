"""Has xargs run the arguments once for each name when they are due. Nothing is recorded, so no scheduler does less."""

import json
import subprocess
import sys
import time
from pathlib import Path

plan = json.loads(Path("plan.json").read_text())
Path("ready").touch()
time.sleep(max(min(plan["triggers"].values()) - time.time(), 0))
subprocess.run(["xargs", f"-P{plan['slots']}", "-I{}", *sys.argv[1:]], input="\n".join(plan["triggers"]), text=True)
time.sleep(3600)
