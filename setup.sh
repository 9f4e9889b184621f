#!/usr/bin/env bash
# Installs everything into a virtual environment. Without bash, run: python install.py
set -euo pipefail
python=${PYTHON:-python3}

# Gradescope's image may lack this part of Python.
if ! "$python" -c "import ensurepip" 2>/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq python3-venv >&2
fi
exec "$python" "$(dirname "$0")/install.py"
