sbx-performance(7)

# NAME

sbx-performance - what sbx costs, and how that is measured

# FIGURES

Machine: TBD.

[< *Work*
:] *sbx*
:[ *Peer*
:] *Its figure*
:] *Ratio*
:[ *Target*
|  sbx-run true
:  TBD
:  crun
:  TBD
:  TBD
:  <= 0.5
|  sbx-run true
:  TBD
:  bubblewrap
:  TBD
:  TBD
:  none
|  sbx-exec true
:  TBD
:  ssh
:  TBD
:  TBD
:  <= 0.25
|  file.stat, round trip
:  TBD
:  true
:  TBD
:  TBD
:  <= 0.3
|  file.stat, pipelined
:  TBD
:  none
:  -
:  -
:  >= 20000/s
|  1 GiB into sbx-exec
:  TBD
:  ssh
:  TBD
:  TBD
:  >= 2
|  1 GiB out of sbx-exec
:  TBD
:  ssh
:  TBD
:  TBD
:  >= 2
|  1 GiB in by sbx-cp
:  TBD
:  scp
:  TBD
:  TBD
:  >= 2
|  1 GiB out by sbx-cp
:  TBD
:  scp
:  TBD
:  TBD
:  >= 2
|  1 GiB, client's RSS
:  TBD
:  64 MiB
:  TBD
:  TBD
:  <= 1.25
|  1 GiB, services' RSS
:  TBD
:  64 MiB
:  TBD
:  TBD
:  <= 1.25
|  idle computer
:  TBD
:  Docker
:  TBD
:  TBD
:  <= 0.333

# METHOD

```
sudo make bench                      # all rows
sudo make bench BENCH="start exec"   # some
```

_tests/bench/run_ measures sbx and its peers in turn, in one run and one jail,
and prints the median of the rounds. Times drift between machines and between
runs, so compare only ratios. The services are already running, with the default
template and settings: authorization, the audit, seccomp and limits are on, and
there is no policy file. The top of that script lists the packages that it
needs; a missing peer is skipped.

*start*
	The wall time of *sbx-run --warmpool none -- true*; 7 rounds of 50 runs,
	by hyperfine. It ends when the client exits, while the computer's removal
	goes on beside the next run. crun has memory and process limits in
	cgroups. bubblewrap has no limits and no writable root.

*exec*
	The same for *true* on a running computer. ssh goes over an open master
	connection on loopback.

*calls*
	*file.stat* through the *sbx-route* filter, in 7 rounds: 2000 calls one at
	a time, against the time to start *true*, and 20000 pipelined.

*bulk*
	1 GiB each way, 3 rounds: zeros through a pipe, and a file of random
	bytes. ssh encrypts, and sbx has no need to. Peak memory is compared with
	sbx's own for 64 MiB, to show that it does not grow with the size.

*idle*
	The memory that the whole machine loses to each of 200 idle computers,
	the kernel's share and the services' growth included; 3 rounds. Docker's
	containers run *sleep*, without a network. *BENCH_COMPUTERS* sets the
	count.

# SEE ALSO

*sbx*(7), *sbx-hacking*(7)
