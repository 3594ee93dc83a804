#include "python/bridge.h"

#include <inttypes.h>

int td_python_serve(td_entry_loader *load, const char *source, const char *variant) {
    return td_serve(load, source, variant);
}

void td_python_describe(const td_description *description, const char *version, const char *profile,
                        const char *tuning, const char *message) {
    snprintf(description->version, description->text_size, "%s", version);
    snprintf(description->profile, description->text_size, "%s", profile);
    snprintf(description->tuning, description->text_size, "%s", tuning);
    snprintf(description->message, description->text_size, "%s", message);
}

void td_python_reply(const td_call *call, const char *message) {
    snprintf(call->message, call->message_size, "%s", message);
}

static void put_numbers(FILE *out, const int64_t *values, int count, int64_t scale) {
    for (int i = 0; i < count; i++) {
        fprintf(out, i ? ",%" PRId64 : "%" PRId64, values[i] * scale);
    }
}

static void put_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    }
    fputc('"', out);
}

static void put_tensor(FILE *out, const td_named_tensor *named) {
    const DLTensor *tensor = &named->tensor;
    const char *family = tensor->dtype.code == kDLInt     ? "int"
                         : tensor->dtype.code == kDLFloat ? "float"
                                                          : "bfloat";
    fprintf(out, "[\"%s\",%d,\"%s%d\",%" PRIuPTR ",[", named->name, named->is_output, family,
            tensor->dtype.bits, (uintptr_t)tensor->data);
    put_numbers(out, tensor->shape, tensor->ndim, 1);
    fputs("],[", out);
    put_numbers(out, tensor->strides, tensor->ndim, tensor->dtype.bits / 8);
    fputs("]]", out);
}

void td_python_call(const td_call *call, char *text, size_t size) {
    text[0] = '\0';
    FILE *out = fmemopen(text, size, "w");
    if (!out) {
        return;
    }
    fprintf(out, "[\"%s\",{\"dtype\":\"%s\",\"layout\":\"%s\",\"threads\":%d", call->op,
            call->dtype, call->layout, call->threads);
    for (int p = 0; p < call->param_count; p++) {
        const td_named_param *param = &call->params[p];
        fprintf(out, ",\"%s\":%s", param->name, param->is_list ? "[" : "");
        put_numbers(out, param->values, param->count, 1);
        fputs(param->is_list ? "]" : "", out);
    }
    fputs("},{", out);
    for (int h = 0; h < call->hint_count; h++) {
        fputs(h ? "," : "", out);
        put_string(out, call->hints[h].name);
        fputc(':', out);
        put_string(out, call->hints[h].value);
    }
    fputs("},[", out);
    for (int t = 0; t < call->tensor_count; t++) {
        fputs(t ? "," : "", out);
        put_tensor(out, &call->tensors[t]);
    }
    fputs("]]", out);
    fclose(out);
}
