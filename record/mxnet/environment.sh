#!/bin/sh
# Makes the environment that records the MXNet cases: record/mxnet/environment.sh FOLDER
# MXNet's last release needs a NumPy below 1.24. PYTHON names the interpreter, 3.8 to 3.11.
set -eu
"${PYTHON:-python3}" -m venv "$1"
"$1/bin/pip" install --quiet --requirement "$(dirname "$0")/requirements.txt"
"$1/bin/python" -c "import mxnet; print('MXNet', mxnet.__version__)"
