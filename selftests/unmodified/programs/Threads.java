// SPDX-License-Identifier: GPL-2.0-only
// Threads JOB: what the JVM does to its threads with signals and faults. Each job prints its results.

import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.SynchronousQueue;

public class Threads {
    static String outcome(Future<?> future) throws InterruptedException {
        try {
            return String.valueOf(future.get());
        } catch (ExecutionException failure) {
            return failure.getCause().getClass().getSimpleName();
        }
    }

    static void printTally(List<Future<?>> futures) throws InterruptedException {
        Map<String, Integer> tally = new TreeMap<>();

        for (Future<?> future : futures)
            tally.merge(outcome(future), 1, Integer::sum);
        System.out.println(tally);
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static int overflowThrice() throws InterruptedException {
        int caught = 0;

        for (int i = 0; i < 3; i++) {
            try {
                descend(0);
            } catch (StackOverflowError expected) {
                caught++;
                Thread.sleep(1);
            }
        }
        return caught;
    }

    // The later rounds get the stacks of the earlier ones, and run compiled code.
    static void overflow() throws Exception {
        for (int round = 0; round < 4; round++) {
            List<Future<?>> futures = new ArrayList<>();

            for (int i = 0; i < 8; i++) {
                FutureTask<Integer> task = new FutureTask<>(Threads::overflowThrice);

                new Thread(null, task, "diver", 256 << 10).start();
                futures.add(task);
            }
            printTally(futures);
        }
    }

    // The thread must have reached the wait, and not only be loading classes on the way there.
    static void awaitWaiting(Thread thread) throws InterruptedException {
        for (;; Thread.sleep(10)) {
            StackTraceElement[] stack = thread.getStackTrace();

            if (stack.length > 0 && stack[0].isNativeMethod()
                && stack[0].getMethodName().matches("sleep|wait|park|read0|poll"))
                return;
        }
    }

    static void interrupts() throws Exception {
        Pipe pipe = Pipe.open();
        Selector selector = Selector.open();
        List<Callable<Object>> waits = List.of(
            () -> { Thread.sleep(3_600_000); return null; },
            () -> { synchronized (pipe) { pipe.wait(); } return null; },
            () -> new SynchronousQueue<>().take(),
            () -> pipe.source().read(ByteBuffer.allocate(1)),
            () -> selector.select());

        for (Callable<Object> wait : waits) {
            FutureTask<Object> task = new FutureTask<>(wait);
            Thread thread = new Thread(task);

            thread.start();
            awaitWaiting(thread);
            System.gc();
            thread.interrupt();
            System.out.println(outcome(task));
        }
    }

    static void crash() throws Exception {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");

        field.setAccessible(true);
        Object unsafe = field.get(null);
        FutureTask<Object> task = new FutureTask<>(() -> unsafe.getClass()
            .getMethod("putAddress", long.class, long.class).invoke(unsafe, 0L, 0L));

        new Thread(task, "culprit").start();
        System.out.println(outcome(task));
    }

    // The JVM ends a read of a closed socket with a signal. The pool then stays, idle.
    static void pool(int size) throws Exception {
        ServerSocket listener = new ServerSocket(0, size, InetAddress.getLoopbackAddress());
        List<Thread> threads = new ArrayList<>();
        ExecutorService pool = Executors.newFixedThreadPool(size, job -> {
            threads.add(new Thread(job));
            return threads.get(threads.size() - 1);
        });
        List<Socket> clients = new ArrayList<>(), served = new ArrayList<>();
        List<Future<?>> futures = new ArrayList<>();

        for (int i = 0; i < size; i++) {
            clients.add(new Socket(listener.getInetAddress(), listener.getLocalPort()));
            Socket socket = listener.accept();

            served.add(socket);
            futures.add(pool.submit(() -> socket.getInputStream().read()));
        }
        for (Thread thread : threads)
            awaitWaiting(thread);
        for (Socket socket : served)
            socket.close();
        printTally(futures);
        for (Socket client : clients)
            if (client.getInputStream().read() != -1)
                throw new IOException("a client saw no end");
        System.out.println("idle");
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
        case "overflow" -> overflow();
        case "interrupts" -> interrupts();
        case "crash" -> crash();
        case "pool" -> pool(100);
        default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
