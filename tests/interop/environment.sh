# shellcheck shell=bash
# Sourced by `run` and `lint`, with $here set: installs the pinned Python packages and puts them on PATH.

export SCHEMAGATE_INTEROP_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/schemagate-interop
export PYTHONPYCACHEPREFIX=$SCHEMAGATE_INTEROP_CACHE/pycache
export RUFF_NO_CACHE=true

requirements=${here:?}/requirements.txt
venv=$SCHEMAGATE_INTEROP_CACHE/python-$({ python3 --version; cat "$requirements"; } | sha256sum | cut -c1-12)
mkdir -p "$SCHEMAGATE_INTEROP_CACHE"
(
    flock 9
    if [ ! -e "$venv/.complete" ]; then
        echo "Installing Python packages into $venv" >&2
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --no-deps -r "$requirements"
        touch "$venv/.complete"
    fi
) 9>"$venv.lock"
export PATH=$venv/bin:$PATH
