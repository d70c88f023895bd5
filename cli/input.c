#include "cli/input.h"

#include "cli/options.h"
#include "cli/report.h"
#include "cli/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#define SECRET_MAX_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int read_fd(int fd, size_t max_bytes, bool one_line, GString *bytes) {
    char buffer[65536];
    while (bytes->len <= max_bytes) {
        ssize_t size = read(fd, buffer, sizeof(buffer));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        g_string_append_len(bytes, buffer, size);
        if (one_line && buffer[size - 1] == '\n')
            return 0;
    }
    return -EFBIG;
}

int input_read(const char *file, const char *what, size_t max_bytes, GString **ret_bytes) {
    static bool stdin_taken;
    bool is_stdin = g_str_equal(file, "-");
    if (is_stdin && stdin_taken)
        return fail(STATUS_USAGE, "Standard input cannot carry %s as well. Give --password-file a file.",
                    what);
    stdin_taken |= is_stdin;

    g_autoptr(GString) bytes = g_string_new(NULL);
    int fd = is_stdin ? STDIN_FILENO : open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int r = fd < 0 ? -errno : read_fd(fd, max_bytes, false, bytes);
    if (fd >= 0 && !is_stdin)
        close(fd);
    if (r == -EFBIG)
        return fail(STATUS_NO, "Cannot take %s: it is longer than the limit of %zu bytes.", what, max_bytes);
    if (r < 0)
        return fail(STATUS_USAGE, "Cannot read %s from %s: %s.", what, is_stdin ? "standard input" : file,
                    strerror(-r));
    *ret_bytes = g_steal_pointer(&bytes);
    return STATUS_OK;
}

static int bytes_to_text(const GString *bytes, const char *what, char **ret_text) {
    if (!g_utf8_validate_len(bytes->str, bytes->len, NULL))
        return fail(STATUS_USAGE, "Cannot take %s: it is not UTF-8 text. Save it as UTF-8.", what);
    bool marked = g_str_has_prefix(bytes->str, BYTE_ORDER_MARK);
    *ret_text = g_strdup(bytes->str + (marked ? strlen(BYTE_ORDER_MARK) : 0));
    return STATUS_OK;
}

int input_read_text(const char *file, const char *what, size_t max_bytes, char **ret_text) {
    g_autoptr(GString) bytes = NULL;
    return input_read(file, what, max_bytes, &bytes) ?: bytes_to_text(bytes, what, ret_text);
}

static struct termios saved_terminal;

static void restore_terminal_and_die(int signal_number) {
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_terminal);
    raise(signal_number);
}

static int prompt_without_echo(const char *what, const char *prompt, char **ret_text) {
    if (option_given(OPTION_NO_ASK_PASSWORD))
        return fail(STATUS_USAGE, "--no-ask-password forbids asking for %s. Redirect it from a file.", what);

    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction restore = {.sa_handler = restore_terminal_and_die, .sa_flags = SA_RESETHAND};
    struct sigaction previous[G_N_ELEMENTS(signals)];
    tcgetattr(STDIN_FILENO, &saved_terminal);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &restore, &previous[i]);

    struct termios silent = saved_terminal;
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSANOW, &silent);
    fputs(prompt, stderr);
    g_autoptr(GString) bytes = g_string_new(NULL);
    int r = read_fd(STDIN_FILENO, SECRET_MAX_BYTES, true, bytes);
    /* Flushing keeps the rest of a paste of several lines away from the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_terminal);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &previous[i], NULL);

    if (r < 0)
        return fail(STATUS_USAGE, "Cannot read %s: %s.", what, strerror(-r));
    return bytes_to_text(bytes, what, ret_text);
}

int input_read_secret(const char *file, const char *what, const char *prompt, char **ret_secret) {
    int status = g_str_equal(file, "-") && isatty(STDIN_FILENO)
                     ? prompt_without_echo(what, prompt, ret_secret)
                     : input_read_text(file, what, SECRET_MAX_BYTES, ret_secret);
    if (status == STATUS_OK)
        g_strstrip(*ret_secret);
    return status;
}

int input_read_password(const char *file, const char *prompt, char **ret_password) {
    g_autofree char *password = NULL;
    int status = input_read_secret(file, "the password", prompt, &password);
    if (status)
        return status;
    if (!*password)
        return fail(STATUS_USAGE, "The password is empty.");
    if (strpbrk(password, "\r\n"))
        return fail(STATUS_USAGE, "The password has several lines. Keep nothing else in its file.");
    *ret_password = g_steal_pointer(&password);
    return STATUS_OK;
}

bool input_would_ask(void) {
    return !option_given(OPTION_YES) && isatty(STDIN_FILENO);
}

int input_confirm(const char *format, ...) {
    if (option_given(OPTION_YES))
        return STATUS_OK;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *consequence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!input_would_ask())
        return fail(STATUS_NO, "%s Nothing was done: there is no terminal to ask on. Add --yes.",
                    consequence);

    g_autofree char *line = text_escape(consequence, TEXT_LINE);
    fprintf(stderr, "%s\nGo ahead? [y/N] ", line);
    g_autoptr(GString) answer = g_string_new(NULL);
    read_fd(STDIN_FILENO, SECRET_MAX_BYTES, true, answer);
    g_strstrip(answer->str);
    if (g_ascii_strcasecmp(answer->str, "y") == 0 || g_ascii_strcasecmp(answer->str, "yes") == 0)
        return STATUS_OK;
    return fail(STATUS_NO, "Nothing was done.");
}
