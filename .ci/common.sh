# Sourced by every stage. A stage runs alone, from the top of the checkout, and builds in build-NAME.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export JOBS=${JOBS:-$(nproc)}
export CMAKE_BUILD_PARALLEL_LEVEL=$JOBS
export FERMIDET_TOOLS=${FERMIDET_TOOLS:-$HOME/.cache/fermidet}

# The flags that give fermidet_tests the data files, if `make test` has converted them.
DATA=()
if [[ -f build/data/benzene.bin ]]; then DATA=(--data build/data); fi

# apt_install PACKAGE...: installs those of Debian's packages that are missing.
apt_install() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# pip_install NAME ARGUMENT...: installs into the virtual environment NAME, and puts it first on the PATH.
pip_install() {
  local environment=$FERMIDET_TOOLS/$1
  shift
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
  PATH=$environment/bin:$PATH
}

# conda_install NAME PACKAGE...: makes the conda-forge environment NAME, unless it was made with these packages.
conda_install() {
  local environment=$FERMIDET_TOOLS/$1
  shift
  [[ -f $environment/ready && $(<"$environment/ready") == "$*" ]] && return
  rm -rf "$environment"
  micromamba create --yes --quiet --prefix "$environment" --channel conda-forge "$@"
  echo "$*" >"$environment/ready"
}

# build_suite FOLDER CMAKE_OPTION...: builds the library, the plug-ins that the options ask for, and fermidet_tests.
build_suite() {
  local folder=$1
  shift
  apt_install build-essential cmake
  cmake -S . -B "$folder" --log-level=WARNING -DFERMIDET_BUILD_TESTS=ON -DFERMIDET_WERROR=ON -DFERMIDET_CUDA=OFF \
    -DFERMIDET_FORTRAN=OFF -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "$@"
  cmake --build "$folder" --target fermidet_tests
}

# in_shards COMMAND...: runs a command that ends in fermidet_tests and its flags, as one shard on each core.
in_shards() {
  seq "$JOBS" | xargs --max-procs="$JOBS" -I{} "$@" --shard "{}/$JOBS"
}

# The stages compile the library many times, often with the same flags.
apt_install ccache
export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_DIR=$FERMIDET_TOOLS/ccache
