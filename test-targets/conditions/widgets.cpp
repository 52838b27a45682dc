// Qt's strings, containers and widgets. The conditions are in widgets.checks.
#include <QApplication>
#include <QByteArray>
#include <QHash>
#include <QLabel>
#include <QList>
#include <QMap>
#include <QSet>
#include <QString>

class Buffer {
    int *cells = new int[1]{};

public:
    void bump() { ++*cells; }
};

struct Dialog : QWidget {
    QString title = QString::fromUtf8("Größe 𝄞"), blank;
    QByteArray token = QByteArray("a\0b", 3);
    QList<int> widths{4, 5};
    QList<QString> choices{QString::fromUtf8("yes"), QString::fromUtf8("no")};
    QMap<QString, int> tries{{"ada", 1}}, same{{"ada", 1}}, none;
    QHash<int, QString> names;
    QSet<QString> banned;
    Buffer buffer;
    QLabel *error = new QLabel("wrong password", this);

    void rename() { title += QString::fromUtf8("!"); }

    void refuse() {
        tries["bob"] = 2;
        none["eve"] = 3;
        names[1000] = "last";
        banned.insert("eve");
        buffer.bump();
        error->show();
        error->setEnabled(false);
    }
};

int main(int count, char **arguments) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    QApplication application(count, arguments);
    Dialog dialog;
    for (int number = 0; number < 300; number++)
        dialog.names[number] = QString::number(number);
    dialog.setObjectName(QString::fromUtf8("login"));
    dialog.error->hide();
    dialog.show();
    dialog.rename();
    dialog.refuse();
}
