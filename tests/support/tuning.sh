# shellcheck shell=bash
# What the scripts in the tuner's tests may call. A command that fails ends the script.
set -eE
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

# These two run the tuner on the simulator in tests/tuner/tune/simulator.c.
on_a_gpu() {
    SIMULATED_GPUS=${SIMULATED_GPUS:-1} SIMULATED_LOG=log cktune-simulated "$@"
}

with_no_gpu() {
    cktune-simulated --arch sm_90 "$@"
}

# The instances that on_a_gpu has tried so far, in their order.
trials() {
    awk '$1 == "trial" { print $3 }' log
}

# The candidates of one.csv in the model's order. Takes the architecture, and more options.
candidates() {
    cktune space --problems one.csv --arch "$@" 2>/dev/null | grep -o 'family=[^ ]*'
}

winner() {
    sqlite3 "${1:-cktune.db}" 'SELECT instance FROM winners'
}

same_winners() {
    local query='SELECT * FROM winners ORDER BY problem'
    test -n "$(sqlite3 "$1" "$query")"
    diff <(sqlite3 "$1" "$query") <(sqlite3 "$2" "$query") >&2
}

# Neither a problem that the file `progress` calls done, nor a record that was there at the last
# call. The check undoes a commit that was cut short, which may be the one that began the file.
nothing_is_lost() {
    local finished
    cktune db check cktune.db || test ! -s cktune.db
    finished=$(grep -c ' us ' progress || true)
    [[ -s cktune.db || -e before.db || $finished != 0 ]] || return 0
    test "$(winner cktune.db | wc -l)" -ge "$finished"
    [[ ! -e before.db ]] || test "$(sqlite3 cktune.db "ATTACH 'before.db' AS b; SELECT count(*) FROM
        (SELECT problem, instance FROM b.records EXCEPT SELECT problem, instance FROM main.records)")" = 0
    cp cktune.db before.db
}

# Unlike `!`, this ends the script if the command succeeds.
not() {
    ! "$@"
}

await() {
    until eval "$1"; do
        ((SECONDS < 240))
        sleep 0.02
    done
}
