# Run `true` on a computer that is already running.
# shellcheck shell=bash source-path=SCRIPTDIR/..

source "${bench:?}/ssh.sh"
id=$(sbx-spawn create)

for _ in {1..7}; do
	sample sbx wall_ms sbx-exec "$id" -- true
	sample ssh wall_ms ssh -F "${work:?}/ssh/config" peer true
done

row 'sbx-exec true' ms sbx ssh '<= 0.25'
