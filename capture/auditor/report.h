#pragma once

// Fills in the recorder's AuditReport. `lobby` is the name of the shared memory that starts with it.

void report_replaced(const char* lobby, const char* path);
void report_unrecorded(const char* lobby, const char* path);
