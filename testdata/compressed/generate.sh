#!/bin/sh
# Makes the files `table.*`, each of which holds `id`, `7` and `7` on three lines.
set -e
cd "$(dirname "$0")"
table() { printf 'id\n7\n7\n'; }
table | xz --format=lzma >table.lzma
table | brotli >table.br
{ printf 'id\n7\n' | lz4 -l; printf '7\n' | lz4 -l; } >table.legacy-lz4
