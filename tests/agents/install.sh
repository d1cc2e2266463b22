#!/bin/sh
# Install the agents of pins.txt, or the named ones, for the tests that run them:
#
#     tests/agents/install.sh FOLDER [NAME...]
#     MEMEX_TEST_AGENTS=FOLDER pytest -m agents
set -eu

pins="$(dirname "$0")/pins.txt"
mkdir -p "${1:?usage: install.sh FOLDER [NAME...]}"
folder="$(cd "$1" && pwd)"
shift

for name in "$@"; do
    grep -q "^$name " "$pins" || { echo "$name is not in $pins" >&2; exit 2; }
done

# Several agents need Node 22. Where the system's is older, conda-forge's is put beside them.
PATH="$folder/node/bin:$PATH"
if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
    command -v micromamba >/dev/null || { echo "Install Node 22 or later, or micromamba." >&2; exit 1; }
    micromamba create --yes --quiet --prefix "$folder/node" --channel conda-forge nodejs=24
    hash -r
fi

grep -v '^#' "$pins" | while read -r name package; do
    case " ${*:-$name} " in *" $name "*) ;; *) continue ;; esac
    if [ "$(cat "$folder/$name/pin" 2>/dev/null)" != "$package" ]; then
        echo "Installing $package"
        npm install --prefix "$folder/$name" --no-audit --no-fund --loglevel error "$package" </dev/null
        echo "$package" >"$folder/$name/pin"
    fi
done
