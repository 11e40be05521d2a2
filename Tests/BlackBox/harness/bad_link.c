/* A bad cable between two TAP devices, which needs no netem. bad_link.py builds and runs it.
 *
 *   bad_link [OPTION...] TAP_A TAP_B
 *
 *   -d MS        one-way delay
 *   -j MS        add a uniform -MS..+MS to each delay; frames keep their order, as on Wi-Fi
 *   -r MBIT      rate each way, counting Ethernet headers (no limit)
 *   -q MS        with -r: drop a frame that would wait longer than this to be sent (50)
 *   -l PERCENT   lose frames independently, each way
 *   -g PCT,MS    Gilbert-Elliott bursts: the link is dead PCT % of the time, in fades of mean MS
 *   -b MS,EVERY  a blackout of MS in each EVERY ms, beginning halfway through
 *   -s SEED      for all that is random (1)
 *   -w           lose nothing until SIGUSR1, which also starts the clock of -g and -b
 *
 * It prints "ready" once it has made both devices, and "faults" with the time on CLOCK_MONOTONIC when
 * those begin. SIGUSR2 prints "counts" and four numbers for each way, from A first: the frames and the
 * bytes that were offered, the frames that were lost, and those that found the queue full.
 *
 * Fades run on the clock and not by packet, and hit both ways at once. So one seed gives every
 * program the same fades, and a sender that waits does outlast one. No offload is offered, so the
 * kernel cuts and checksums its packets first, and each loss is of one real frame.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <math.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

enum { FRAME_BYTES = 1518, SLOTS = 8192, READS_PER_TURN = 64 };

/* All times are in milliseconds. */
struct frame { double due; size_t size; char bytes[FRAME_BYTES + 1]; };
struct way {
    int from, to;
    struct frame *ring;
    unsigned long head, tail, frames, bytes, lost, overflowed;
    double busy_until, last_due;
    unsigned short random[3];
};

static double delay, jitter, rate, queue = 50, loss, fade_percent, fade_mean, blackout, period;
static double began, fade_start, fade_end;
static unsigned short fade_random[3];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void seed_stream(unsigned short state[3], unsigned long seed, unsigned stream) {
    unsigned long long mixed = (seed * 3 + stream + 1) * 0x9e3779b97f4a7c15ULL;
    for (int i = 0; i < 3; i++) state[i] = mixed >> (16 * i + 16);
}

static double exponential(double mean) { return -mean * log(1 - erand48(fade_random)); }

static bool is_dead(double time) {
    double age = time - began;
    if (period > 0 && age >= period / 2 && fmod(age - period / 2, period) < blackout) return true;
    if (fade_percent <= 0) return false;
    while (fade_end <= age) {
        fade_start = fade_end + exponential(fade_mean * (100 - fade_percent) / fade_percent);
        fade_end = fade_start + exponential(fade_mean);
    }
    return age >= fade_start;
}

static int open_tap(const char *name) {
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
    snprintf(request.ifr_name, IFNAMSIZ, "%s", name);
    int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (tap < 0 || ioctl(tap, TUNSETIFF, &request) || ioctl(tap, TUNSETOFFLOAD, 0)) err(1, "%s", name);
    return tap;
}

/* Reads frames and gives each its time of arrival. A lost frame still uses its time on the air. */
static void take(struct way *way) {
    for (int turn = 0; turn < READS_PER_TURN; turn++) {
        struct frame *frame = &way->ring[way->tail % SLOTS];
        ssize_t size = read(way->from, frame->bytes, sizeof frame->bytes);
        if (size <= 0) return;
        if (size > FRAME_BYTES) errx(1, "a frame is over %d bytes: keep the MTU at 1500", FRAME_BYTES);
        way->frames++;
        way->bytes += size;
        double time = now();
        if (way->busy_until - time > queue || way->tail - way->head == SLOTS - 1) {
            way->overflowed++;
            continue;
        }
        way->busy_until = fmax(way->busy_until, time) + (rate > 0 ? size * 8 / (rate * 1e3) : 0);
        if (began > 0 && (is_dead(time) || erand48(way->random) * 100 < loss)) {
            way->lost++;
            continue;
        }
        double due = way->busy_until + delay + jitter * (2 * erand48(way->random) - 1);
        frame->due = way->last_due = fmax(due, way->last_due);
        frame->size = size;
        way->tail++;
    }
}

/* Passes on the frames that are due, and returns when the next one will be. */
static double deliver(struct way *way) {
    for (; way->head != way->tail; way->head++) {
        struct frame *frame = &way->ring[way->head % SLOTS];
        if (frame->due > now()) return frame->due;
        if (write(way->to, frame->bytes, frame->size) < 0) way->lost++; /* The device is down. */
    }
    return INFINITY;
}

static void start_faults(void) {
    if (began == 0) printf("faults %.3f\n", began = now());
}

static void print_counts(const struct way ways[2]) {
    printf("counts");
    for (const struct way *way = ways; way < ways + 2; way++)
        printf(" %lu %lu %lu %lu", way->frames, way->bytes, way->lost, way->overflowed);
    printf("\n");
}

static int open_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    int signals = signalfd(-1, &set, 0);
    if (signals < 0 || sigprocmask(SIG_BLOCK, &set, NULL)) err(1, "signalfd");
    return signals;
}

static void usage(void) {
    errx(2, "usage: [-d MS] [-j MS] [-r MBIT] [-q MS] [-l PERCENT] [-g PCT,MS] [-b MS,EVERY]"
            " [-s SEED] [-w] TAP_A TAP_B");
}

static double number(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0)) usage();
    return value;
}

static void two_numbers(const char *text, double *first, double *second) {
    char extra;
    if (sscanf(text, "%lf,%lf%c", first, second, &extra) != 2 || !(*first >= 0 && *second > 0)) usage();
}

int main(int count, char **words) {
    unsigned long seed = 1;
    bool warms_up = false;
    for (int option; (option = getopt(count, words, "d:j:r:q:l:g:b:s:w")) != -1;) {
        switch (option) {
        case 'd': delay = number(optarg); break;
        case 'j': jitter = number(optarg); break;
        case 'r': rate = number(optarg); break;
        case 'q': queue = number(optarg); break;
        case 'l': loss = number(optarg); break;
        case 'g': two_numbers(optarg, &fade_percent, &fade_mean); break;
        case 'b': two_numbers(optarg, &blackout, &period); break;
        case 's': seed = number(optarg); break;
        case 'w': warms_up = true; break;
        default: usage();
        }
    }
    if (count - optind != 2 || fade_percent > 100) usage();
    setlinebuf(stdout);
    prctl(PR_SET_TIMERSLACK, 1);

    int a = open_tap(words[optind]), b = open_tap(words[optind + 1]), signals = open_signals();
    struct way ways[2] = {{.from = a, .to = b}, {.from = b, .to = a}};
    struct pollfd watched[3] = {{a, POLLIN, 0}, {b, POLLIN, 0}, {signals, POLLIN, 0}};
    for (int i = 0; i < 2; i++) {
        if (!(ways[i].ring = calloc(SLOTS, sizeof(struct frame)))) err(1, "calloc");
        seed_stream(ways[i].random, seed, i);
    }
    seed_stream(fade_random, seed, 2);
    if (!warms_up) start_faults();
    printf("ready\n");

    for (;;) {
        double wait = fmin(fmax(fmin(deliver(&ways[0]), deliver(&ways[1])) - now(), 0), 500);
        if (ppoll(watched, 3, &(struct timespec){.tv_nsec = wait * 1e6}, NULL) <= 0) continue;
        for (int i = 0; i < 2; i++) {
            if (watched[i].revents & POLLERR) errx(1, "%s has gone", words[optind + i]);
            if (watched[i].revents & POLLIN) take(&ways[i]);
        }
        struct signalfd_siginfo caught;
        if (watched[2].revents & POLLIN && read(signals, &caught, sizeof caught) > 0)
            caught.ssi_signo == SIGUSR1 ? start_faults() : print_counts(ways);
    }
}
