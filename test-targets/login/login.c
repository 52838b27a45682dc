/* A login screen for the terminal: an error box, a user field and a password field, in front of a
 * database whose one account is "ada", with the password "engine". It knows nothing of its requirements. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct text_field { char text[32]; };
struct message_box { bool visible; char text[64]; };

struct login_ui {
    struct text_field user, password;
    struct message_box error_box, welcome_box;
    int attempts;
};

enum reply { REPLY_ACCEPTED, REPLY_ERROR };

/* The Database App */

static const struct { const char *user, *password; } accounts[] = {{"ada", "engine"}};

enum reply database_verify(const char *user, const char *password) {
    for (size_t i = 0; i < sizeof accounts / sizeof *accounts; i++)
        if (strcmp(accounts[i].user, user) == 0 && strcmp(accounts[i].password, password) == 0)
            return REPLY_ACCEPTED;
    return REPLY_ERROR;
}

/* The Authentication App */

void refuse_login(struct login_ui *ui) {
    strcpy(ui->error_box.text, "Wrong user or password");
    ui->error_box.visible = true;
    ui->password.text[0] = '\0';
}

void accept_login(struct login_ui *ui) {
    snprintf(ui->welcome_box.text, sizeof ui->welcome_box.text, "Welcome, %s", ui->user.text);
    ui->welcome_box.visible = true;
#ifndef FAULTS /* The planted fault leaves the error box of an earlier attempt on the screen. */
    ui->error_box.visible = false;
#endif
    ui->password.text[0] = '\0';
}

void login_button_action(struct login_ui *ui) {
    ui->attempts++;
    enum reply reply = database_verify(ui->user.text, ui->password.text);
    if (reply == REPLY_ERROR)
        refuse_login(ui);
    else
        accept_login(ui);
}

/* The screen */

void draw_box(const struct message_box *box, char icon) {
    if (box->visible)
        printf("  [%c] %s\n", icon, box->text);
}

bool edit_field(struct text_field *field, const char *label) {
    char line[256];
    printf("%s: ", label);
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        return false;
    snprintf(field->text, sizeof field->text, "%.*s", (int)strcspn(line, "\r\n"), line);
    return true;
}

int main(void) {
    struct login_ui ui = {0};
    while (!ui.welcome_box.visible && edit_field(&ui.user, "User") && edit_field(&ui.password, "Password")) {
        login_button_action(&ui);
        putchar('\n');
        draw_box(&ui.error_box, '!');
        draw_box(&ui.welcome_box, '*');
    }
    return 0;
}
