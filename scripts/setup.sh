# shellcheck shell=bash
# What scripts/run and scripts/test share: building the tool, and fetching what a machine lacks.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${WARPSMITH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/warpsmith}
[[ $cache == /* ]] || cache=$PWD/$cache
target=${CARGO_TARGET_DIR:-$root/target}
[[ $target == /* ]] || target=$PWD/$target
warpsmith=$target/release/warpsmith

readonly NVRTC_VERSION=13.0.88

# Ends with the tool's own exit code for a failure of the environment.
fail() {
  printf 'error: %s\n' "$*" >&2
  exit 4
}

has() { command -v "$1" >/dev/null; }

# What the `mpi` crate needs to build: MPI's compiler wrapper, and libclang for its headers.
can_build_mpi() {
  has mpicc && [[ -n ${LIBCLANG_PATH:-} || $(PATH=$PATH:/sbin ldconfig -p) == *libclang[-.][0-9s]* ]]
}

# Always the whole workspace in one profile and with one set of features, so that it is built once.
in_workspace() {
  has cargo || fail "cargo was not found; install Rust from https://rustup.rs"
  local features=()
  if [[ ${WARPSMITH_MPI:-} != 0 ]] && can_build_mpi; then features=(--features mpi); fi
  cargo "$1" --manifest-path "$root/Cargo.toml" --release --workspace "${features[@]}" "${@:2}"
}

build() { in_workspace build --bin warpsmith "$@"; }

# Installs Debian's Open MPI unless some MPI is there, or WARPSMITH_MPI is 0.
use_mpi() {
  if [[ ${WARPSMITH_MPI:-} == 0 ]] || { can_build_mpi && has mpirun; }; then return; fi
  local packages=(libopenmpi-dev openmpi-bin libclang-dev) apt=(apt-get -qq)
  ((EUID == 0)) || apt=(sudo --non-interactive "${apt[@]}")
  echo "Installing ${packages[*]}" >&2
  if ! { "${apt[@]}" update &&
    DEBIAN_FRONTEND=noninteractive "${apt[@]}" install --yes --no-install-recommends "${packages[@]}"; } >/dev/null; then
    fail "the tests between processes need Open MPI and libclang (${packages[*]})." \
      "Install them, or leave those tests out with WARPSMITH_MPI=0."
  fi
}

has_usable_device() { "$warpsmith" devices >/dev/null 2>&1; }

# install_once FOLDER COMMAND...: runs a command that fills FOLDER, unless it once did so to the end.
install_once() (
  folder=$1
  shift
  [[ ! -e $folder/.complete ]] || return 0
  mkdir -p "$cache" && exec 9>"$folder.lock" && flock 9 || return
  [[ ! -e $folder/.complete ]] || return 0
  echo "Installing into $folder" >&2
  rm -rf "$folder" && "$@" >&2 && touch "$folder/.complete"
)

install_lavapipe() {
  local installer
  for installer in micromamba mamba conda; do
    if has "$installer"; then
      "$installer" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
        'mesa-lavapipe>=25' libvulkan-loader
      return
    fi
  done
  echo "None of micromamba, mamba and conda is installed."
  return 1
}

# use_lavapipe_in PREFIX: the tool itself refuses a driver that is too old.
use_lavapipe_in() {
  local manifests=("$1"/share/vulkan/icd.d/lvp_icd*.json)
  [[ -e ${manifests[0]} ]] || return
  VK_DRIVER_FILES=$(IFS=: && echo "${manifests[*]}")
  export VK_DRIVER_FILES
  WARPSMITH_DEVICE=vulkan has_usable_device
}

# Makes Mesa's software driver the only Vulkan device.
use_software_driver() {
  if [[ ${VK_DRIVER_FILES:-} == *lvp_icd* ]] && WARPSMITH_DEVICE=vulkan has_usable_device; then
    return
  fi
  local prefix=$cache/lavapipe
  if install_once "$prefix" install_lavapipe "$prefix"; then
    export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    use_lavapipe_in "$prefix" && return
  fi
  use_lavapipe_in /usr && return
  "$warpsmith" devices >&2 || true
  fail "kernels need a GPU, or Mesa's software Vulkan driver (lavapipe), version 25 or newer." \
    "Install micromamba, mamba or conda and run this again, or install your distribution's" \
    "mesa-vulkan-drivers if it is that new."
}

# Makes NVRTC 13 the one that the tool finds. It needs no GPU, driver or headers.
#
# By the library path, since cargo would rebuild the whole workspace for another CUDA_HOME.
use_nvrtc() {
  local home=${CUDA_HOME:-/usr/local/cuda} wheel=$cache/nvrtc-$NVRTC_VERSION
  [[ ! -e $home/lib64/libnvrtc.so.13 && ! -e $home/lib/libnvrtc.so.13 ]] || return 0
  install_once "$wheel" python3 -m pip install --quiet --disable-pip-version-check --no-deps \
    --only-binary :all: --target "$wheel" "nvidia-cuda-nvrtc==$NVRTC_VERSION" ||
    fail "NVRTC could not be installed. Install pip for python3, or name CUDA 13 in CUDA_HOME."
  export LD_LIBRARY_PATH=$wheel/nvidia/cu13/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  # An older toolkit there would be found first.
  unset CUDA_HOME
}

# lint_python FOLDER
lint_python() {
  local tools=$cache/python-linters
  install_once "$tools" python3 -m pip install --quiet --disable-pip-version-check \
    --only-binary :all: --target "$tools" ruff mypy ||
    fail "ruff and mypy could not be installed. Install pip for python3."
  "$tools/bin/ruff" format --no-cache --check --line-length 100 "$1"
  "$tools/bin/ruff" check --no-cache "$1"
  # PyTorch is too large to install for its types.
  PYTHONPATH=$tools python3 -m mypy --strict --ignore-missing-imports --cache-dir /dev/null "$1"
}
