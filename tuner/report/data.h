/* What the page shows, as JSON that is safe inside a script element. page/data.js reads it. */
#pragma once

#include "tuner/report/report.h"

cktune_status report_write_data(struct db *db, const char *title, const struct problem_list *list,
                                FILE *file);
