/* The reach of a set of cases: how large each pair of extents was in one case. A kernel that tiles
 * two axes has a grid of one row or column until both extents exceed a tile. */
#ifndef TD_FUZZ_GENERATE_REACH_H
#define TD_FUZZ_GENERATE_REACH_H

#include "fuzz/generate/edit.h"
#include "fuzz/generate/space.h"

enum { TD_REACH_TILE = 128, TD_MAX_EXTENTS = TD_MAX_PARAMS };

/* The numbers of a shape that kernels tile. Channels count by group, since a depthwise layer has
 * many channels but no matrix of them. A list whose length varies is one extent. */
typedef struct {
    int count;
    td_shape_field at[TD_MAX_EXTENTS];
} td_extents;

td_extents td_extents_of(const td_op *op);

/* Writes an extent's name: "m", "size.w" or "level_widths". */
void td_extent_name(const td_op *op, td_shape_field extent, char *text, size_t size);

/* Maxima over cases of one operator. Zero-initialise. */
typedef struct {
    int32_t pairs[TD_MAX_EXTENTS * (TD_MAX_EXTENTS + 1) / 2]; /* see td_reach_of_pair */
    int64_t work, elements, offset;
} td_reach;

/* A case with no output element reaches nothing. */
void td_reach_add(td_reach *reach, const td_case *c);

/* The largest size that extents i and j, with i <= j, both had in one case. */
int64_t td_reach_of_pair(const td_reach *reach, int i, int j);

/* Whether the space has a case in which both extents exceed TD_REACH_TILE. It tries to build one,
 * so it may miss one that only an unusual mix of constraints admits. */
bool td_space_allows_pair(const td_space *space, const td_op *op, td_shape_field a,
                          td_shape_field b);

/* The most elements by which a tensor's last element lies past its first. */
int64_t td_farthest_offset(const td_case *c, const td_operands *operands);

#endif
