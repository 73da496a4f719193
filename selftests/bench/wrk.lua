-- SPDX-License-Identifier: GPL-2.0-only
-- Ends wrk's output with lines of a word and a number, as the benchmark's own programs print them.
function done(summary, latency)
	local errors = 0

	for _, count in pairs(summary.errors) do
		errors = errors + count
	end
	print(string.format("requests %d\nduration_us %d\nerrors %d\nmedian_us %d\np99_us %d",
		summary.requests, summary.duration, errors, latency:percentile(50),
		latency:percentile(99)))
end
