# The accounts named here may look at computers, and change and run nothing.
# Copy this file to policy.jq, and try it with `sbx-authz check`.

def readers: "reviewer", "auditor";
def looking: "file.read", "file.list", "file.stat", "file.download",
	"computer.list", "computer.show", "audit.list";

if (.account | IN(readers) | not) or ("\(.tool).\(.action)" | IN(looking)) then true
else "\(.account) may only read"
end
