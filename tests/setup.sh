#!/bin/sh
# Gets the two things the tests need that neither PyPI nor conda-forge has: Chromium and stb_image.h.
set -eu

apt_install() {
  [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

if ! command -v "${MIRLAB_CHROMIUM:-chromium}" >/dev/null; then
  apt_install chromium fonts-dejavu-core || .venv/bin/playwright install chromium
fi

if [ ! -f build/include/stb/stb_image.h ]; then
  header=/usr/include/stb/stb_image.h
  if [ ! -f $header ] && ! apt_install libstb-dev; then
    (mkdir -p build/stb && cd build/stb && apt-get download libstb-dev && dpkg -x libstb-dev*.deb .) || {
      echo "The tests need stb_image.h (Debian's libstb-dev). Put it in build/include/stb/." >&2
      exit 1
    }
    header=build/stb$header
  fi
  mkdir -p build/include/stb
  cp $header build/include/stb/
fi
