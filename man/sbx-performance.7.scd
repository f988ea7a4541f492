sbx-performance(7)

# NAME

sbx-performance - what sbx costs, and how that is measured

# FIGURES

Machine: AMD EPYC, 2 cores, 24 GiB, Linux 7.3.0-fc-v793, cgroup v1; a virtual machine.

[< *Work*
:] *sbx*
:[ *Peer*
:] *Ratio*
:[ *Target*
|  1 GiB into sbx-exec
:  1164 MiB/s
:  ssh 472 MiB/s
:  2.47
:  >= 2
|  1 GiB out of sbx-exec
:  935 MiB/s
:  ssh 457 MiB/s
:  2.05
:  >= 2
|  1 GiB in by sbx-cp
:  1122 MiB/s
:  ssh 443 MiB/s
:  2.53
:  >= 2
|  1 GiB out by sbx-cp
:  606 MiB/s
:  ssh 344 MiB/s
:  1.76
:  >= 2, missed
|  1 GiB, peak RSS of client
:  3.36 MiB
:  64MiB 3.13 MiB
:  1.07
:  <= 1.25
|  1 GiB, peak RSS of services
:  25.7 MiB
:  64MiB 25.7 MiB
:  1.00
:  <= 1.25
|  file.stat, round trip
:  0.147 ms
:  true 0.612 ms
:  0.241
:  <= 0.3
|  file.stat, pipelined
:  28811 calls/s
:  -
:  -
:  >= 20000
|  sbx-exec true
:  2.86 ms
:  ssh 8.10 ms
:  0.354
:  <= 0.25, missed
|  idle computer
:  0.356 MB
:  docker 3.43 MB
:  0.104
:  <= 0.333
|  sbx-run true
:  9.83 ms
:  crun 11.3 ms
:  0.869
:  <= 0.5, missed
|  sbx-run true
:  9.83 ms
:  bubblewrap 5.66 ms
:  1.74
:  none
|  sbx-run true
:  9.83 ms
:  true 0.647 ms
:  15.2
:  none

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
	The memory that the whole machine loses to each of 50 idle computers,
	the kernel's share and the services' growth included; 3 rounds. Docker's
	containers run *sleep*, without a network. *BENCH_COMPUTERS* sets the
	count.

# SEE ALSO

*sbx*(7), *sbx-hacking*(7)
