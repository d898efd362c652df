#include "table.h"

/* rows[0] is the header. */
int count_valid_rows(const char *const *rows, int count)
{
    int valid = 0;
    for (int i = 1; i < count; i++)
        valid += row_is_valid(rows[i], count_fields(rows[0], ','), ',');
    return valid;
}
