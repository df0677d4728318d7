# shellcheck shell=bash disable=SC2034
# Sourced by scripts that run from both a checkout and the bundle. Sets:
#   corpora   this folder
#   lockstep  the program
#   programs  the folder of the corpus programs
#   names     the corpus programs
# LOCKSTEP_BUILD names a build folder other than build/.

corpora=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
names=(pointers runtime surfaces upscaler)
if [[ -d $corpora/bin ]]; then
  lockstep=$corpora/../bin/lockstep
  programs=$corpora/bin
else
  lockstep=${LOCKSTEP_BUILD:-$corpora/../build}/bin/lockstep
  programs=${LOCKSTEP_BUILD:-$corpora/../build}/corpora
fi
