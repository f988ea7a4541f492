# All but the operator must say whose project a computer is for, and may ask for at most 2 GiB.
# Copy this file to policy.jq, and try it with `sbx-authz check`.

if .operator or .tool != "computer" or .action != "create" then true
elif .args.labels.project == null then "give it --label project=NAME"
# Without --memory the template decides. In jq, null is less than any number.
elif .args.memory == null or .args.memory > 2 * 1024 * 1024 * 1024
then "give it --memory, of at most 2G"
else true
end
