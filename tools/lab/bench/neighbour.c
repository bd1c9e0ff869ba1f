/* A process that nobody watches. Prints the nanoseconds that one operation of a kind takes. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OPERATIONS 100000

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_yields_ns(void)
{
    double began_ns = now_ns();
    for (int i = 0; i < OPERATIONS; i++)
        sched_yield();
    return now_ns() - began_ns;
}

/* Pinned to one CPU, two processes switch at each yield. The call itself is timed alone first. */
static double time_switches_ns(void)
{
    double calls_ns = time_yields_ns();
    pid_t partner = fork();
    double both_ns = time_yields_ns();
    if (partner == 0)
        _exit(0);
    waitpid(partner, NULL, 0);
    return both_ns / 2 - calls_ns;
}

static double time_calls_ns(int fd)
{
    char byte;
    double began_ns = now_ns();
    for (int i = 0; i < OPERATIONS; i++) {
        if ((fd < 0 ? syscall(SYS_getppid) : pread(fd, &byte, 1, 0)) < 0)
            return 0;
    }
    return now_ns() - began_ns;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    int fd = strcmp(argv[1], "read") == 0 ? open(argv[0], O_RDONLY) : -1;
    double total_ns = strcmp(argv[1], "switch") == 0 ? time_switches_ns() : time_calls_ns(fd);
    printf("%f\n", total_ns / OPERATIONS);
    return 0;
}
