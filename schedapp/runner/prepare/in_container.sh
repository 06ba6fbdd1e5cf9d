# Runs a step's command inside its container, and then applies its `background`: the first argument.
# The container ends with this script, and takes with it whatever is still running.
_background=$1
shift

# In the background, since a shell runs no trap while it waits for a command in the foreground.
exec 9<&0
"$@" <&9 9<&- &
_command=$! _stopped=
trap 'trap "" TERM; _stopped=1; kill -TERM 0' TERM
wait $_command 2>/dev/null
_status=$?
if [ "$_stopped" ]; then
    wait $_command 2>/dev/null
    exit
fi

# Sets _pid, _name, _state and _session from a process's stat file.
describe() {
    read -r _line <"$1" || return
    _pid=${_line%% *} _name=${_line#*"("}
    _name=${_name%")"*}
    set -- ${_line##*") "}
    _state=$1 _session=$4
}

# Names in _left the other processes of this session, and succeeds if there are any.
any_left() {
    _left=
    describe /proc/$$/stat || return
    _own=$_session
    for _file in /proc/[0-9]*/stat; do
        if describe "$_file" && [ "$_session" = "$_own" ] && [ "$_state" != Z ] && [ $_pid != $$ ] && [ $_pid != $PPID ]
        then
            _left="$_left${_left:+, }$_name"
        fi
    done
    [ "$_left" ]
} 2>/dev/null

# Twice, because a process can fork and exit during the first look.
_rounds=0
while any_left || any_left; do
    if [ "$_background" = stop ]; then
        echo "Ended what it left in the background: $_left." >&2
        break
    fi
    _rounds=$((_rounds + 1))
    if [ $_rounds = 10 ]; then
        echo "Its command has ended. Waiting for what it left in the background: $_left." >&2
    fi
    sleep 0.1 2>/dev/null || [ "$_stopped" ] || sleep 1
done
[ -z "$_stopped" ] || exit 143
exit $_status
