# SPDX-License-Identifier: GPL-2.0-only
# What Ruby does to its threads with signals and faults. It prints the results.

Thread.report_on_exception = false

def outcome
  yield
rescue SystemStackError, StandardError => e
  e.class
end

# These recurse in C, so it is the machine's stack that overflows and not the interpreter's.
nested = 50_000.times.reduce([]) { |inner, _| [inner] }
2.times do
  p Thread.new { Array.new(3) { outcome { Marshal.dump(nested).size }.tap { sleep 0.001 } } }.value
end

reader, writer = IO.pipe
waits = [-> { sleep }, -> { Queue.new.pop }, -> { reader.read(1) }, -> { IO.select([reader]) }]
waits.each do |wait|
  thread = Thread.new { outcome(&wait) }
  sleep 0.01 until thread.stop?
  thread.raise(ArgumentError)
  p thread.value
end

thread = Thread.new { outcome { reader.read(1) } }
sleep 0.01 until thread.stop?
reader.close
p thread.value
writer.close
