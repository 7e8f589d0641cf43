#!/bin/sh
# Gets what the tests need from Debian: Chromium, qemu, FileCheck and two libraries' headers.
set -eu

apt_install() {
  [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
  ${updated:-false} || apt-get update -qq || return 1
  updated=true
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# program PATTERN PACKAGE installs a Debian package, unless a file already fits the pattern.
program() {
  ls $1 >/dev/null 2>&1 || apt_install "$2" || {
    echo "The tests need Debian's $2." >&2
    exit 1
  }
}

# headers FOLDER PACKAGE puts a Debian package's /usr/include/FOLDER in build/include.
headers() {
  [ ! -d "build/include/$1" ] || return 0
  found=/usr/include/$1
  if [ ! -d "$found" ] && ! apt_install "$2"; then
    (mkdir -p "build/$2" && cd "build/$2" && apt-get download "$2" && dpkg -x ./*.deb .) || {
      echo "The tests need the headers of Debian's $2. Put them in build/include/$1/." >&2
      exit 1
    }
    found=build/$2$found
  fi
  mkdir -p build/include
  cp -R "$found" build/include/
}

# Where this fails, the Makefile gets Playwright's build.
command -v "${MIRLAB_CHROMIUM:-chromium}" >/dev/null || apt_install chromium fonts-dejavu-core || true
command -v qemu-riscv64 >/dev/null || program /usr/bin/qemu-riscv64 qemu-user
command -v FileCheck >/dev/null || program '/usr/lib/llvm-*/bin/FileCheck' llvm
headers stb libstb-dev
headers nlohmann nlohmann-json3-dev
