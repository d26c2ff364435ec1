/* Finds the tuned problems that are nearest to a position, exactly.
 *
 * The index is sorted by Morton code, so a k-d tree needs no sorting of its own: a range of
 * problems splits at the highest bit in which its first and last codes differ, and a binary search
 * finds the split. Each node keeps the bounding box of its problems. A search descends into the
 * half that holds the position first, and skips any node whose box is farther than the neighbours
 * found so far. It usually visits a few leaves of up to LEAF_PROBLEMS problems.
 *
 * A node is split when a search first enters it, so the first lookup does not pay for the whole
 * tree. Searches therefore need the databases' lock. */
#include "src/library/distance.h"
#include "src/library/index.h"
#include "src/util/numbers.h"

#include <stdlib.h>

#define LEAF_PROBLEMS 16

struct tree_node {
    struct position least, most; /* the corners of the bounding box */
    const struct indexed_problem *problems;
    uint32_t count;
    uint16_t axis, middle;    /* the upper half has `middle` or more on this axis */
    struct tree_node *halves; /* the lower and the upper; NULL until the node is split */
};

/* The highest bit in which the Morton codes of two positions differ, or -1. */
static int highest_differing_bit(struct position first, struct position last)
{
    int highest = -1;
    for (int axis = 0; axis < PLACE_AXES; axis++) {
        unsigned differing = first.axes[axis] ^ last.axes[axis];
        int bit = differing ? PLACE_AXES * (31 - __builtin_clz(differing)) + axis : -1;
        highest = bit > highest ? bit : highest;
    }
    return highest;
}

/* The count of problems before the first whose coordinate is `least` or more. */
static size_t count_below(const struct indexed_problem *problems, size_t count, int axis, int least)
{
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += problems[low + half].position.axes[axis] < least ? half : 0;
        count -= half;
    }
    return low + 1;
}

static struct tree_node node_of(const struct indexed_problem *problems, size_t count)
{
    struct position least = problems->position, most = least;
    for (size_t i = 1; i < count; i++)
        for (int axis = 0; axis < PLACE_AXES; axis++) {
            uint16_t value = problems[i].position.axes[axis];
            least.axes[axis] = value < least.axes[axis] ? value : least.axes[axis];
            most.axes[axis] = value > most.axes[axis] ? value : most.axes[axis];
        }
    return (struct tree_node){least, most, problems, (uint32_t)count};
}

/* Without memory the node stays a leaf, which is only slower to search. */
static void split_node(struct tree_node *node)
{
    const struct indexed_problem *problems = node->problems;
    struct position last = problems[node->count - 1].position;
    int bit = highest_differing_bit(problems->position, last);
    node->halves = bit < 0 ? NULL : malloc(2 * sizeof *node->halves);
    if (!node->halves)
        return;
    node->axis = (uint16_t)(bit % PLACE_AXES);
    node->middle = (uint16_t)(last.axes[node->axis] & -(1 << bit / PLACE_AXES));
    size_t lower = count_below(problems, node->count - 1, node->axis, node->middle);
    node->halves[0] = node_of(problems, lower);
    node->halves[1] = node_of(problems + lower, node->count - lower);
}

cktune_status index_make_tree(struct record_index *index)
{
    if (index->problem_count == 0)
        return CKTUNE_OK;
    index->tree = malloc(sizeof *index->tree);
    if (!index->tree)
        return out_of_memory();
    *index->tree = node_of(index->problems, index->problem_count);
    return CKTUNE_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded by the bits of a Morton code. */
static void free_nodes(struct tree_node *nodes, size_t count)
{
    for (size_t i = 0; nodes && i < count; i++)
        free_nodes(nodes[i].halves, 2);
    free(nodes);
}

void index_free_tree(struct record_index *index)
{
    free_nodes(index->tree, 1);
}

/* A key has the bits of a distance, which sort as it does, and below them a problem's number. */
struct tree_search {
    const struct indexed_problem *problems; /* of the index */
    struct position position;
    int64_t nearest[NEIGHBOURS]; /* sorted keys; a neighbour must be under the last */
};

static int64_t key_of(float distance, size_t problem)
{
    int32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    return (int64_t)((uint64_t)bits << 32 | problem);
}

static float distance_in(int64_t key)
{
    int32_t bits = (int32_t)(key >> 32);
    float distance;
    memcpy(&distance, &bits, sizeof distance);
    return distance;
}

/* Inserts a key among the sorted ones and drops the largest, with no branch to mispredict. */
static void insert_key(int64_t keys[NEIGHBOURS], int64_t key)
{
    for (size_t i = NEIGHBOURS - 1; i > 0; i--)
        keys[i] = smaller(keys[i], larger(keys[i - 1], key));
    keys[0] = smaller(keys[0], key);
}

static void scan_leaf(struct tree_search *search, const struct tree_node *leaf)
{
    const struct position position = search->position;
    const size_t first = (size_t)(leaf->problems - search->problems);
    for (size_t i = 0; i < leaf->count; i++) {
        int64_t key = key_of(position_distance(leaf->problems[i].position, position), first + i);
        if (key < search->nearest[NEIGHBOURS - 1])
            insert_key(search->nearest, key);
    }
}

/* Splits the node if it is too large for a leaf. */
static bool is_leaf(struct tree_node *node)
{
    if (!node->halves && node->count > LEAF_PROBLEMS)
        split_node(node);
    return !node->halves;
}

static float box_distance(const struct tree_node *node, struct position position)
{
    axis_values below = position_axes(node->least) - position_axes(position);
    axis_values above = position_axes(position) - position_axes(node->most);
    return gaps_distance((below & (below > 0)) | (above & (above > 0)));
}

/* NOLINTNEXTLINE(misc-no-recursion): as in free_nodes(). */
static void search_node(struct tree_search *search, struct tree_node *node)
{
    if (key_of(box_distance(node, search->position), 0) >= search->nearest[NEIGHBOURS - 1])
        return;
    if (is_leaf(node)) {
        scan_leaf(search, node);
        return;
    }
    bool in_upper = search->position.axes[node->axis] >= node->middle;
    search_node(search, &node->halves[in_upper]);
    search_node(search, &node->halves[!in_upper]);
}

void index_neighbours(const struct record_index *index, struct position position, float limit,
                      struct neighbourhood *out)
{
    const int64_t none = key_of(limit, 0);
    struct tree_search search = {index->problems, position};
    for (size_t i = 0; i < NEIGHBOURS; i++)
        search.nearest[i] = none;
    if (index->problem_count)
        search_node(&search, index->tree);
    for (out->count = 0; out->count < NEIGHBOURS && search.nearest[out->count] != none;
         out->count++) {
        int64_t key = search.nearest[out->count];
        out->nearest[out->count] =
            (struct neighbour){&index->problems[(uint32_t)key], distance_in(key)};
    }
}

bool index_has_problem(const struct record_index *index, struct position position)
{
    if (index->problem_count == 0)
        return false;
    struct tree_node *node = index->tree;
    while (!is_leaf(node))
        node = &node->halves[position.axes[node->axis] >= node->middle];
    bool found = false;
    for (size_t i = 0; i < node->count; i++)
        found |= memcmp(&node->problems[i].position, &position, sizeof position) == 0;
    return found;
}
