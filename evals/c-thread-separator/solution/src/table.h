#ifndef TABLE_H
#define TABLE_H

#include <stdbool.h>

int count_fields(const char *row, char separator);
bool row_is_valid(const char *row, int columns, char separator);
int count_valid_rows(const char *const *rows, int count);

#endif
