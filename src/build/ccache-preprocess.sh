# ccache runs the preprocessor through this script. It fails for code that makes the assembler read another file, which
# ccache cannot see. ccache then runs the real compiler, and stores nothing.
# shellcheck shell=sh
output='' previous=''
for argument; do
    [ "$previous" != -o ] || output=$argument
    previous=$argument
done
reads_a_file() {
    grep -Eiq '\.inc(lude|bin)([[:space:]]|\\|")' "$1"
}
if [ -n "$output" ]; then
    "$@" && ! reads_a_file "$output"
    exit
fi
# Older versions of ccache take the text from standard output.
output=$(mktemp) || exit
"$@" >"$output" && ! reads_a_file "$output" && cat "$output"
status=$?
rm -f "$output"
exit "$status"
