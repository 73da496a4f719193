-- SPDX-License-Identifier: GPL-2.0-only
-- Ends wrk's output with a line of JSON.
function done(summary, latency)
	local errors = 0

	for _, count in pairs(summary.errors) do
		errors = errors + count
	end
	print(string.format(
		'{"requests": %d, "duration_us": %d, "errors": %d, "median_us": %d, "p99_us": %d}',
		summary.requests, summary.duration, errors, latency:percentile(50),
		latency:percentile(99)))
end
