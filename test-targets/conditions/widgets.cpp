// Qt's strings and lists. The conditions are in widgets.checks.
#include <QByteArray>
#include <QList>
#include <QObject>
#include <QString>

struct Dialog : QObject {
    QString title = QString::fromUtf8("Größe 𝄞"), blank;
    QByteArray token = QByteArray("a\0b", 3);
    QList<int> widths{4, 5};
    QList<QString> choices{QString::fromUtf8("yes"), QString::fromUtf8("no")};

    void rename() { title += QString::fromUtf8("!"); }
};

int main() {
    Dialog dialog;
    dialog.setObjectName(QString::fromUtf8("login"));
    dialog.rename();
}
