# No call runs on the caller's own machine, not even with --allow-local.
# Copy this file to policy.jq, and try it with `sbx-authz check`.

if .computerId == "local" then "work in a sandbox; sbx-spawn create makes one"
else true
end
