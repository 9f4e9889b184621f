#!/usr/bin/env bash
# Prepares data/. Without bash, run the same thing as: python src/data/prepare.py [DATA]
exec "$(command -v python || echo python3)" "$(dirname "$0")/src/data/prepare.py" "$@"
