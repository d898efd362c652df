#include "table.h"

/* The first field is the row's id, so it can't be empty. */
bool row_is_valid(const char *row, int columns)
{
    return row[0] != '\0' && row[0] != ',' && count_fields(row) == columns;
}
