"""A virtual environment for each model server, whose pins would clash with ours."""

import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

# Every server predicts with the same LightGBM. MLServer does not start on a later uvloop.
LIGHTGBM = f"lightgbm=={version('lightgbm')}"
REQUIREMENTS = {
    "mlserver": ["mlserver==1.7.1", "mlserver-lightgbm==1.7.1", "uvloop==0.21.0", LIGHTGBM],
    "mlflow": ["mlflow==3.18.2", "uvicorn[standard]", LIGHTGBM],
}


def programs_of(name: str) -> Path:
    """The environment's folder of programs, installed on first use and when its pins change."""
    folder, wanted = CHECKOUT / f".venv-{name}", "\n".join(REQUIREMENTS[name])
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {name} in {folder.name}", flush=True)
        venv.create(folder, clear=True)
        # pip gives up on MLServer's pins of OpenTelemetry.
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", folder]
        subprocess.run([*install, *REQUIREMENTS[name]], check=True)
        installed.write_text(wanted)
    return folder / "bin"
