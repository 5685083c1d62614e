#!/usr/bin/env bash
# Installs the package in each way named, into a fresh venv, and uses it outside the checkout.
#
#     [PYTHON=python3.15] scripts/check_install.sh wheel sdist git lowest
#
# `git` installs the last commit. `lowest` takes the oldest dependencies that pyproject.toml allows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$("${PYTHON:-python3}" -c "import sys; print(sys.executable)")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m venv tools
tools/bin/pip install --quiet build
tools/bin/python -m build --outdir dist "$root" >/dev/null
oldest=$("$python" -c '
import sys, tomllib
for need in tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"]:
    if ">=" in need:
        print(need.partition(",")[0].replace(">=", "=="))' "$root/pyproject.toml")

for way in "$@"; do
    mkdir "$scratch/$way" && cd "$scratch/$way"
    "$python" -m venv venv
    case $way in
        wheel) venv/bin/pip install --quiet ../dist/*.whl ;;
        sdist) venv/bin/pip install --quiet ../dist/*.tar.gz ;;
        git) venv/bin/pip install --quiet "git+file://$root" ;;
        lowest) venv/bin/pip install --quiet ../dist/*.whl -r <(echo "$oldest") ;;
        *) echo "no such way to install: $way" >&2 && exit 2 ;;
    esac
    cp "$root/examples/iris.csv" .
    {
        venv/bin/perceptron-sim demo
        venv/bin/perceptron-sim gate "a & b | c & d"
        venv/bin/perceptron-sim train iris.csv --positive virginica --epochs 1000 \
            --report iris.html -o iris.json
        venv/bin/perceptron-sim predict iris.json iris.csv -o classified.csv
        venv/bin/perceptron-sim sweep iris.csv --positive setosa --input-bits 4
        HOME=/dev/null XDG_CACHE_HOME= venv/bin/perceptron-sim export iris.json -o rtl # no cache
        venv/bin/perceptron-sim view demo/learn_nand.vcd -o nand.html
    } >output.txt
    grep -q "AND converges in 6 epochs" output.txt
    test -s iris.html
    ls venv/lib/*/site-packages/perceptron_{sim,hdl}/py.typed >/dev/null
    echo "$way on $("$python" -V): works"
done
