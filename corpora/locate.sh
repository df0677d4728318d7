# shellcheck shell=bash disable=SC2034
# Sourced by scripts that run from both a checkout and the bundle. Sets:
#   corpora   this folder
#   lockstep  the program
#   programs  the folder of the corpus programs
#   names     the corpus programs
# LOCKSTEP_BUILD names a build folder other than build/.

corpora=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
names=(buffers denoiser pointers runtime surfaces upscaler)
if [[ -d $corpora/bin ]]; then
  lockstep=$corpora/../bin/lockstep
  programs=$corpora/bin
else
  lockstep=${LOCKSTEP_BUILD:-$corpora/../build}/bin/lockstep
  programs=${LOCKSTEP_BUILD:-$corpora/../build}/corpora
fi

# A trace keeps the command line and these variables, and should say nothing of this machine's folders.
forget_environment() {
  local variable
  for variable in "${!CUDA_@}" "${!HIP_@}" "${!ZLUDA_@}" "${!D4R_@}"; do
    [[ $variable == CUDA_VISIBLE_DEVICES ]] || unset "$variable"
  done
}

from_nvidia() {
  [[ $("$lockstep" info "$1" --json -) == *'"origin": "nvidia"'* ]] && return
  echo "$0: goldens must come from an NVIDIA GPU" >&2
  return 1
}
