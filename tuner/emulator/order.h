/* Which events are ordered before which, by vector clocks.
 *
 * A track is a sequence of events that complete in order, such as one wave's accesses to shared
 * memory or one mbarrier's phases. A clock says how far each track is known to have come. Waits
 * advance a wave's clock, and barriers pass clocks on. So an asynchronous copy can move its bytes
 * at once: it is an event that nobody knows of until it is waited for, and any access to those
 * bytes before then is a fault, in whatever order the waves happen to run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Beside what is ordered before a wave, its clock holds what is ordered before it through a fence
 * of each kind. */
enum plane { ORDERED, PROXY_FENCED, RELEASED, ACQUIRED, PLANES };

struct clock {
    int32_t time[PLANES];
};

/* Tracks are numbered within a cluster: these, then each wave's, then one for each mbarrier. */
enum { TRACK_KERNEL_AHEAD, TRACK_CLUSTER_START, CLUSTER_TRACKS };

enum wave_track {
    TRACK_SHARED,
    TRACK_GLOBAL,
    TRACK_LOADS,   /* direct to shared memory */
    TRACK_WGMMA,   /* its reads */
    TRACK_STORES,  /* TMA's reads */
    TRACK_VISITS,  /* reads of other blocks */
    TRACK_SIGNALS, /* arrivals at their mbarriers, which a relaxed barrier may overtake */
    WAVE_TRACKS
};

#define NEVER INT32_MAX

struct event {
    int32_t track, time;
};

static inline bool clock_knows(const struct clock *clock, enum plane plane, struct event event)
{
    return clock[event.track].time[plane] >= event.time;
}

static inline void clock_learn(struct clock *clock, struct event event)
{
    if (!clock_knows(clock, ORDERED, event))
        clock[event.track].time[ORDERED] = event.time;
}

static inline void clock_join(struct clock *restrict into, const struct clock *restrict from,
                              int tracks)
{
    for (int track = 0; track < tracks; track++)
        for (int plane = 0; plane < PLANES; plane++) {
            int32_t ours = into[track].time[plane], theirs = from[track].time[plane];
            into[track].time[plane] = ours > theirs ? ours : theirs;
        }
}

static inline void clock_fence(struct clock *clock, enum plane plane, int tracks)
{
    for (int track = 0; track < tracks; track++)
        clock[track].time[plane] = clock[track].time[ORDERED];
}

/* The first track on which `other` is ahead, or -1. */
static inline int clock_lag(const struct clock *clock, const struct clock *other, int tracks)
{
    for (int track = 0; track < tracks; track++)
        if (clock[track].time[ORDERED] < other[track].time[ORDERED])
            return track;
    return -1;
}
