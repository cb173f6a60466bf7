# Runs a command in a slot of the jobserver that MAKEFLAGS names, for a build tool that cannot take one itself.
# shellcheck shell=sh
case ${MAKEFLAGS-} in
*--jobserver-auth=*) ends=${MAKEFLAGS##*--jobserver-auth=} ;;
*) exec "$@" ;;
esac
# The pipe is opened again, since a make may have set the inherited end not to block.
dd if="/proc/self/fd/${ends%,*}" of=/dev/null bs=1 count=1 2>/dev/null || exec "$@"
"$@"
status=$?
printf + >"/proc/self/fd/${ends#*,}"
exit "$status"
