# shellcheck shell=bash
# Set-up that the launch commands share. Source it from the repository's root.

# install_packages LIST...: installs what the lists name and this machine lacks.
install_packages() {
  local wanted missing=() package sudo=()
  mapfile -t wanted < <(grep -hEv '^\s*(#|$)' "$@")
  if ! command -v dpkg-query >/dev/null; then
    echo "This is neither Debian nor Ubuntu, so nothing is installed. docs/install.md lists what is needed." >&2
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "These packages are missing, and installing them needs root: ${missing[*]}" >&2
      echo "Ask for them, or build without root as docs/install.md shows." >&2
      exit 2
    fi
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

has_gpu() { nvidia-smi -L 2>/dev/null | grep -q GPU; }

# build TARGET: of a configured build/.
build() { cmake --build --preset release --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$1"; }
