# Runs a compiler through the ccache that STACK_CCACHE names. Assembly goes straight to the compiler, since it can read
# other files with `.include`, and ccache does not preprocess it.
# shellcheck shell=sh
for argument; do
    case $argument in
    *.s | *.S | *.sx | *.asm | assembler* | -xassembler*) exec "$@" ;;
    esac
done
exec "$STACK_CCACHE" "$@"
